"""The speed benchmark. See `python -m tools.benchmark --help`."""
