"""The checks of new prints, and their storing."""
