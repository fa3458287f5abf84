"""Reads the galleries of edged 0.1 and 0.2. No other code knows their formats."""
