"""The one reader of rows: tables, workbooks, JSON, Parquet and data frames."""

from draftcast.rows.cells import cell_text, column_key
from draftcast.rows.frames import read_prompts
from draftcast.rows.json_rows import read_rows
from draftcast.rows.row import ID_NAMES, Row
from draftcast.rows.source import Source

__all__ = ["ID_NAMES", "Row", "Source", "cell_text", "column_key", "read_prompts", "read_rows"]
