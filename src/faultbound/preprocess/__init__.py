"""A table to evenly spaced steps, and a history cleaned for learning."""
