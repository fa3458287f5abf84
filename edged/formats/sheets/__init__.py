"""Staff sheets, manifests, folders and the dates that people type. Nothing here imports anything heavy.

A sheet goes from bytes to a `grid`, under its `headings` to a `table`, and then to `personnel`.
"""
