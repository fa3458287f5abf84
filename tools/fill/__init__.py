"""Large scratch galleries, made from the training prints."""

from edged.cli import single_threaded

single_threaded()
