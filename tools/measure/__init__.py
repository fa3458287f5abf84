"""Commands that measure accuracy and yield on the training prints."""
