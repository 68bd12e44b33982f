"""Answers from documents: whole where they fit, and otherwise from their passages."""

from draftcast.method.reading.answer import answer_from_documents

__all__ = ["answer_from_documents"]
