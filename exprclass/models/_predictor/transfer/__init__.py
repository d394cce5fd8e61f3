"""Carry a model to another lab or platform."""
