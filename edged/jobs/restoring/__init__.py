"""A restore that leaves withdrawn whatever was withdrawn after its backup."""
