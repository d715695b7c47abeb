"""Sets that bound healthy points."""
