"""Estimate a plant's parameters, noise and tolerances from healthy logs. `procedure` gives the order of the steps."""
