"""Narrows a gallery to the prints that are worth matching."""
