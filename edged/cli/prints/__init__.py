"""The commands that look at prints, or search with them."""
