"""Fitted shapes: plain arrays and a compiled score. None imports a library that fits."""
