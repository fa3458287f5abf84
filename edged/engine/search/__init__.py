"""Whose the probes are, and whether that subject may come in."""
