"""From a request's files to probes, and the operations on prints that search nobody."""
