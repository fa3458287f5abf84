"""The operations of `edged import`: a subject of another gallery, and what has happened to them there since."""
