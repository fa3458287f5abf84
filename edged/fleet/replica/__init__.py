"""The daemon at a door, which copies its groups from the head."""
