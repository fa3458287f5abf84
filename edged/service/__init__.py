"""The one way in: roles, rates, lanes, the journal and metrics."""
