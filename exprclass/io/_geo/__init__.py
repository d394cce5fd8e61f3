"""The files of the Gene Expression Omnibus, and tables of probes."""

from .platform import is_platform_table, read_platform
from .series_matrix import is_series_matrix, read_header, read_series_matrix
from .soft import is_soft, read_soft, read_soft_samples

__all__ = [
    "is_platform_table",
    "is_series_matrix",
    "is_soft",
    "read_header",
    "read_platform",
    "read_series_matrix",
    "read_soft",
    "read_soft_samples",
]
