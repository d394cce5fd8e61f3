"""Sample sheets, matched with the samples by name."""

from .attach import attach_in_order, attach_sheet
from .parse import Sheet, sheet_cells, text_table

__all__ = ["Sheet", "attach_in_order", "attach_sheet", "sheet_cells", "text_table"]
