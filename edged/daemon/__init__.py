"""The daemon: sockets, access, the queue and metrics around an Engine."""
