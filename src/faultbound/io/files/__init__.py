"""One module for each step from the bytes of a file to its columns."""
