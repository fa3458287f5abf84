"""Where a call waits, and which thread runs it."""
