"""Folds, tuning and permutation tests."""
