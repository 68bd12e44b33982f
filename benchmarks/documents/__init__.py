"""Contracts, photographed receipts and a long list. docs/results.md has the method."""
