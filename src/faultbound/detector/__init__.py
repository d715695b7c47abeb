"""The pipeline put together: fit a detector, save it, and run it on logs or live."""
