"""Bound a healthy history's rows with a set. Each row is judged by itself, with no memory."""
