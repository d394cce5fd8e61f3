"""Survival, odds and clinical rules."""
