"""Folds, the limit and the promise. `Learner.calibrate` is the way in."""
