"""What edged writes for other programs."""
