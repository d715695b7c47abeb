"""A plant's equations: their file format, their compiled form, and simulation."""
