"""What becomes known of requests: their events, the log and the metrics."""
