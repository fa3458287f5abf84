"""What a search reads in memory."""
