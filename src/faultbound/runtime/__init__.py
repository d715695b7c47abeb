"""Rows to verdicts and events, and the state between them."""
