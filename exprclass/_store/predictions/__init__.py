"""A predictor's stored result, and how it is read."""
