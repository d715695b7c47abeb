"""`compare`: fit every method on one part of the user's data, and measure them all on the same other part."""
