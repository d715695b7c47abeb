"""Ritsma's detectors: simulate the healthy residuals of each step, and bound that cloud with a set."""
