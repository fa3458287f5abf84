"""Finds the subjects of one gallery who share a finger."""
