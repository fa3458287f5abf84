"""Work on a whole gallery: backup, restore, check, repair and a change of keys."""
