"""From an image or a record to a template, or to its refusal."""
