"""R's vectors and data frames."""
