"""Whole rows right on real jobs, beside the peer. docs/results.md has the method."""
