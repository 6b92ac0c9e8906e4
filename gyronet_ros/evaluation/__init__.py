"""Metrics, baselines, reports and studies."""
