"""Rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

from draftcast.errors import InputError, missing_extra
from draftcast.rows.cells import json_cell
from draftcast.rows.row import Row

_ROWS_AT_ONCE = 1024


def parquet_rows(path: Path) -> Iterator[Row]:
    with missing_extra("parquet", "Reading Parquet"):
        import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            parts = file.iter_batches(_ROWS_AT_ONCE)
            rows = (row for part in parts for row in part.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                yield Row(number, json_cell(row))
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
