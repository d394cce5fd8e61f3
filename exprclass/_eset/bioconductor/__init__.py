"""Bioconductor's containers."""
