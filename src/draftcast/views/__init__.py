"""Draws records for a terminal, a page or a notebook. Their text always stays text."""
