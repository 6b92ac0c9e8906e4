"""Fitting a model's displacement part."""
