"""Runs a file of rows through a generator: one record a row, in order, resumably."""

from draftcast.batch.batch import Batch
from draftcast.batch.ledger import Tally
from draftcast.batch.source import Source

__all__ = ["Batch", "Source", "Tally"]
