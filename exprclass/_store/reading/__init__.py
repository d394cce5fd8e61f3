"""Take values and columns out of an AnnData."""
