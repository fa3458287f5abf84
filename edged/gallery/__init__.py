"""Enrolled subjects and their prints: stored in SQLite, and searched in memory. See docs/format.md."""
