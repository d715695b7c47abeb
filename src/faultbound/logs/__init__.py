"""From files and tables to evenly spaced rows of signals."""
