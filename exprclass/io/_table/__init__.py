"""Plain tables of values."""

from .plain import read_table, write_table

__all__ = ["read_table", "write_table"]
