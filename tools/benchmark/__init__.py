"""The speed benchmark. See `python -m tools.benchmark --help`."""

from edged.cli import single_threaded

single_threaded()
