"""Whether health is declining, and when the typical score will cross the limit."""
