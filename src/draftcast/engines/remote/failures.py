"""Turns a server's report of an error into one of ours."""

import re
from typing import Any

from draftcast.errors import (
    DraftcastError,
    EngineError,
    InputError,
    ModelError,
    OutputError,
    PromptTooLongError,
    RefusalError,
)

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|model[ _]len|(?:prompt|input).{0,40}too long"
    r"|max_\w*tokens\W* (?:is too large|must be less|\d+ >)",
    re.I,
)
_CROWDED = "Context size has been exceeded."
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_MODERATED = re.compile(r"input was flagged|Content Exists Risk")  # OpenRouter and DeepSeek.


class CrowdedError(EngineError):
    """The cache that llama-server's slots share has filled, which ends all their requests."""


def failure(url: str, key: str, status: int | None, body: object) -> DraftcastError:
    """`status` is None for an error inside a stream, which may state its own."""
    facts: dict[str, Any] = {}
    body = body[0] if isinstance(body, list) and body else body  # As Gemini sends it.
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        facts, body = facts | body, inner
    stated = (facts.get(name) for name in ("code", "status", "status_code"))
    status = status or next((code for code in stated if isinstance(code, int)), 500)
    cause = " ".join(str(body).split())
    cause = (cause.replace(key, "[key]") if key else cause)[:500]
    if facts.get("code") in _FILTERED or _MODERATED.search(cause):
        return RefusalError(f"The host's content filter refused the request: {cause}")
    if facts.get("code") == "json_validate_failed":  # Groq checks afterwards, instead of masking.
        text = str(facts.get("failed_generation", ""))
        return OutputError(f"The model gave no valid output: {cause}", text=text)
    if _CROWDED in cause:
        return CrowdedError(f"{url} has no room for so many requests at once: {cause}")
    if _OVERFLOW.search(cause) and status != 429:
        return PromptTooLongError(f"The prompt is too long for the server: {cause}")
    if status in (401, 403):
        return ModelError(f"{url} refuses access. Check the API key. It says: {cause}")
    if status == 404 or 300 <= status < 400:
        return ModelError(f"{url} answered {status}. Check the URL and model: {cause}")
    if status in (400, 413, 422):
        return InputError(f"The server refused the request: {cause}")
    return EngineError(f"{url} failed ({status}): {cause}")
