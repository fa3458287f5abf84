"""Repeats the experiments of the two papers."""
