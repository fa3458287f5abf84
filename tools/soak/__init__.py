"""A long trial of one daemon under many clients."""
