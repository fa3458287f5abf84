"""The records of ISO, ANSI and NIST."""
