"""EWMA control charts on any residuals: of a regression on history, or of an observer of equations."""
