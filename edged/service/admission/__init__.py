"""What each device may ask: its role, its rate, and how often it may miss."""
