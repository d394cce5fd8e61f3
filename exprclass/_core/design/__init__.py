"""What the values show of a study's design: twins, batches, and genes that were picked by the outcome."""
