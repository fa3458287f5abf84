"""The gallery's SQLite file: its tables, its keys, its owner and its readers."""
