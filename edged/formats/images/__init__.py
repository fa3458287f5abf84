"""Image files and bare pixels."""
