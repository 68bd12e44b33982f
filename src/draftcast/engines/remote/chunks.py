"""Reads one chunk of a reply, in any host's wording."""

from dataclasses import dataclass, field
from typing import Any

from draftcast.engines.protocol import Prefill
from draftcast.engines.remote.formats import Body

_FORBIDDEN = -9999  # Stands for the logarithm of zero, which JSON cannot spell.


@dataclass(frozen=True)
class Step:
    """One token as the server sampled it."""

    data: bytes  # Empty if the server does not say.
    logprob: float
    alternatives: tuple[tuple[bytes, float], ...] = ()


@dataclass(frozen=True)
class Delta:
    text: str = ""
    thought: str = ""
    refusal: str = ""
    steps: list[Step] = field(default_factory=list)
    finish: str | None = None
    prefill: Prefill | None = None
    written: int | None = None
    token_ids: list[int] = field(default_factory=list)  # The prompt's, then the reply's.


def read_openai(chunk: Body) -> Delta:
    choice = (chunk.get("choices") or [{}])[0]
    delta = choice.get("delta") or choice.get("message") or {}
    usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or {}
    text, thought = _parts(delta.get("content"))
    # Gemini counts its thoughts only in the total.
    unread = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0)
    return Delta(
        text=text,
        thought=thought or delta.get("reasoning") or delta.get("reasoning_content") or "",
        refusal=delta.get("refusal") or "",
        steps=_steps(choice, text),
        finish=choice.get("finish_reason"),
        prefill=_prefill(chunk, usage),
        written=max(usage.get("completion_tokens") or 0, unread) or None,
        token_ids=(chunk.get("prompt_token_ids") or []) + (choice.get("token_ids") or []),
    )


def read_ollama(chunk: Body) -> Delta:
    message, read = chunk.get("message") or {}, chunk.get("prompt_eval_count")
    return Delta(
        text=message.get("content") or "",
        thought=message.get("thinking") or "",
        steps=list(map(_step, chunk.get("logprobs") or [])),
        finish=chunk.get("done_reason"),
        prefill=Prefill(read, 0) if read else None,
        written=chunk.get("eval_count"),
    )


def _parts(content: Any) -> tuple[str, str]:
    """The text and the thought. Mistral sends both as a list of typed parts."""
    if not isinstance(content, list):
        return content or "", ""
    text = "".join(part.get("text") or "" for part in content)
    return text, "".join(_parts(part.get("thinking"))[0] for part in content)


def _steps(choice: Body, text: str) -> list[Step]:
    logprobs = choice.get("logprobs")
    if isinstance(logprobs, int | float):  # Together sends one token at a time.
        others = (choice.get("top_logprobs") or {}).items()
        listed = [{"token": token, "logprob": logprob} for token, logprob in others]
        return [Step(text.encode(errors="replace"), logprobs, _alternatives(listed))]
    return list(map(_step, (logprobs or {}).get("content") or []))


def _step(entry: Body) -> Step:
    return Step(_data(entry), entry["logprob"], _alternatives(entry.get("top_logprobs") or []))


def _alternatives(entries: list[Body]) -> tuple[tuple[bytes, float], ...]:
    possible = [e for e in entries if e["logprob"] is not None and e["logprob"] > _FORBIDDEN]
    return tuple((_data(e), e["logprob"]) for e in sorted(possible, key=lambda e: -e["logprob"]))


def _data(entry: Body) -> bytes:
    return bytes(entry.get("bytes") or (entry.get("token") or "").encode(errors="replace"))


def _prefill(chunk: Body, usage: Body) -> Prefill | None:
    match chunk:
        case {"timings": {"cache_n": cached, "prompt_n": read}}:  # llama-server's, in each chunk.
            return Prefill(cached + read, cached)
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Prefill(usage["prompt_tokens"], cached) if usage.get("prompt_tokens") else None
