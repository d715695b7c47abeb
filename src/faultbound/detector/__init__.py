"""The public faces: `fit`, `Detector`, `Result` and `Monitor`."""
