"""Manifests, folders and the dates that people type. Nothing here imports anything heavy."""
