"""Calls, and the metrics that score them."""
