"""Run a question file and score it."""
