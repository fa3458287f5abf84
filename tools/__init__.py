"""Commands that rebuild the shipped models, and benchmarks. Run them as `python -m tools.NAME`."""
