"""Measure and compare detectors on logs whose truth is known."""
