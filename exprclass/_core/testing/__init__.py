"""Permutations, resampling, tests and metrics."""
