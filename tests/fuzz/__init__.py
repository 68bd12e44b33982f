"""Fuzzers for our own parsers. `python -m tests.fuzz --help` runs them at length."""
