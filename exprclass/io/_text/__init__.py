"""Rows, cells and numbers of text files."""
