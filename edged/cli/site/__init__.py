"""The commands that run a site: its daemon, devices, events and fleet."""
