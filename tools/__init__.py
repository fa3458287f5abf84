"""Commands that rebuild the shipped models and measure the product. Run them as `python -m tools.NAME`."""
