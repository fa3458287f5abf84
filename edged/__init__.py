"""Fingerprint identification for edge machines."""
