"""The reading and changing of records, and the rules for both."""
