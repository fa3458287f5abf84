"""What the `edged fleet` commands do. All of it works on files, with nothing running."""
