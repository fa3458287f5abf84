"""What the service keeps for the console between requests."""
