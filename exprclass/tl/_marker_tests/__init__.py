"""What the marker tools share."""
