"""Rows in, model out; and on that step calibration, `fit` and `load`."""
