"""Runs a file of rows through a generator: one record a row, in order, resumably."""

from draftcast.batch.batch import Batch, Tally
from draftcast.rows import Source

__all__ = ["Batch", "Source", "Tally"]
