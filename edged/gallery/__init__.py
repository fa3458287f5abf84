"""Enrolled prints: LMDB segments on disk, and their searched columns in memory. See docs/format.md."""
