"""The frozen model, and its checks of new samples."""
