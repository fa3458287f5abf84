"""Minutiae: detection, and what is computed from them."""
