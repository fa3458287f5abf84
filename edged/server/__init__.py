"""The daemon and its transports, which hold no policy."""
