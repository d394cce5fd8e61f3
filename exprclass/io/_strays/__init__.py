"""What stands among the expression values and is none."""

from .judge import Claims, named_strays, report_moved, set_aside, without_summaries

__all__ = ["Claims", "named_strays", "report_moved", "set_aside", "without_summaries"]
