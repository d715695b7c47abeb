"""The fitted model, its archive, and migrations from earlier formats."""
