"""Plain data to pictures and blocks of a page. It knows nothing of detectors."""
