"""The fleet's trial and measurements, on real processes and loopback."""
