"""The commands that enrol, show and change subjects."""
