"""From a probe to scored candidates."""
