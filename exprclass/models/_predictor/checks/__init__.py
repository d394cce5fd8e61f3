"""The checks of new samples."""
