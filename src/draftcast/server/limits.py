"""What one server allows. docs/server.md states the defaults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 4_000_000
    candidates: int = 8  # For one request: n times k.
    tokens: int = 8192  # For each budget.
    queue: int = 256  # Requests that are running or waiting.
    grace: int = 25  # Seconds for requests to finish, after SIGTERM.
    shares_cache: bool = False  # Whether requests without a salt share any prefix.
    stored: int = 16_000_000  # Characters of the latest replies to /v1/responses.
