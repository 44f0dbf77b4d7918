"""Carries out a plan: `fitting/` and `calibrating/` call `training.py`, and `predicting/` uses the result."""
