"""What the clustering and discovery tools share."""
