"""Rows for a person to check, and the page on which they do so."""
