"""Matching the presses of small sensors by the shape of their ridges. docs/small-sensors.md has the method."""

from edged.matching.small.scores import is_small, warm_up, with_mosaics, with_small_pairs

__all__ = ["is_small", "warm_up", "with_mosaics", "with_small_pairs"]
