"""Abstaining, and the calibration error in each task."""
