"""What the tools that train and validate a predictor share."""
