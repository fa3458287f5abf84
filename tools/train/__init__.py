"""The seeded commands that rebuild edged/model, and what they share. docs/model.md gives their order."""
