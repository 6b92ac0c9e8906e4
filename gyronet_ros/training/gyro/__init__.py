"""Fitting a model's gyro part."""
