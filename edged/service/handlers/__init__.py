"""The handlers of the operations that need more than the gallery. The others are in edged.engine."""
