"""Finds the subjects of one gallery who share a finger."""

DEFAULT_RATE = 0.01
"""The chance that a whole job reports any pair of strangers. Laxer than a door's, as a person reads the list."""
