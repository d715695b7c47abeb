"""What every fitted method provides, and the buffers that it scores in."""
