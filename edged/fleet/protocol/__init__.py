"""What a head and its replicas share: keys, messages, digests and the link to the broker."""
