"""What callers see: requests, replies, errors, settings and the client."""
