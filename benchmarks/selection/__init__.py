"""Best of K: which rule pays, and how it stands beside the peer's vote. See docs/results.md."""

JOBS = ("gsm8k", "bbh")
K = 5
