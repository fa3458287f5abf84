"""The operator's console. Its pages hold no policy: all that they show or do is a call as the signed-in token."""
