"""Scores pairs of prints, and fuses them into decisions."""
