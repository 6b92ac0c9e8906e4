"""Calibrating both sensors with no reference, from the IMU turned by hand."""
