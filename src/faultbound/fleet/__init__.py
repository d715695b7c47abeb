"""Many assets at once: find them, hand them to Dask's workers, and gather what they found."""
