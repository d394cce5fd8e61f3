"""The h5ad archive."""
