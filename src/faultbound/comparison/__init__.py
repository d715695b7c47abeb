"""`compare`: fit every method that suits the data, and measure them on the same rows."""
