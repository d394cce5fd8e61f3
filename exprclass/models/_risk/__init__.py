"""Risk scores from censored times."""
