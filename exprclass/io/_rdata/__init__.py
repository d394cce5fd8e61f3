"""R's own files, without R."""

from .files import read_r_sheets, read_rdata, write_rds

__all__ = ["read_r_sheets", "read_rdata", "write_rds"]
