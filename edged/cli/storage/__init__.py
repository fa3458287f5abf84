"""The commands that look after the gallery's files."""
