"""Clustering, and the tests of clusters."""
