"""Sums over stacks of training sets, and the scores and fits that follow from them."""
