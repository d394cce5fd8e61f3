"""The scale of expression values, and their normalisation."""
