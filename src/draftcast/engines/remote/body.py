"""Writes a request for one host, and tells from a refusal which extra to leave out."""

import base64
import re
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

from draftcast.constraints.shapes import encode
from draftcast.documents.excerpt import Excerpt
from draftcast.engines.protocol import Answering, Projecting, Request, Sampling, Unsalted
from draftcast.engines.remote.formats import Body, Format, for_api
from draftcast.engines.remote.host import Extra, Host
from draftcast.engines.remote.markers import spaced
from draftcast.errors import InputError
from draftcast.messages import Message
from draftcast.seeds import DIVERSE_TEMPERATURE
from draftcast.tools.prompted import as_text

_MOST_ALTERNATIVES = 20
_USAGE = {"stream_options": {"include_usage": True}}
_THINKING = r"reasoning|effort|think|chat_template"
# How a refusal names each extra. Those that we miss least come first.
_NAMES: dict[Extra, str] = {
    "top_logprobs": r"top_logprobs",
    "logprobs": r"logprob",
    "stream_options": r"stream_options|include_usage",
    "seed": r"seed",
    "temperature": r"temperature",
    "max_tokens": r"max_completion_tokens",
    "effort": _THINKING,
    "unthinking": _THINKING,
    "stream": r"\bstream(ing)?\b",
    "json_schema": r"response.format|json.schema",
    "json_object": r"response.format|json.object",
}


@dataclass
class Written:
    without: Set[Extra]
    body: Body = field(default_factory=dict)
    extras: set[Extra] = field(default_factory=set)  # Those that the body has.

    def add(self, fields: Body) -> None:
        for name, value in fields.items():
            self.body[name] = self.body.get(name, {}) | value if isinstance(value, dict) else value

    def offer(self, extra: Extra, fields: Body) -> bool:
        if fields and extra not in self.without:
            self.add(fields)
            self.extras.add(extra)
        return extra in self.extras

    def blamed(self, refusal: str) -> Extra | None:
        named = (extra for extra, name in _NAMES.items() if re.search(name, refusal, re.I))
        return next((extra for extra in named if extra in self.extras), None)


def write(
    host: Host, request: Request, form: Format | None, budget: int | None, without: Set[Extra]
) -> Written:
    """All but the model's name and the salt. With no budget, the server allows what is left."""
    lacking = host.lacks | without
    if may_reason(host, request) and _effort(host, request) != {"reasoning_effort": "none"}:
        lacking |= host.lacks_while_reasoning
    written = Written(lacking)
    _sampling(written, host, request.sampling)
    if host.api == "ollama":
        written.body = {"options": written.body | {"num_predict": budget}}
    elif budget and not written.offer("max_tokens", {"max_tokens": budget}):
        written.add({"max_completion_tokens": budget})
    written.add(host.fields)
    if request.template_options and not host.has_template_options:
        raise InputError(f"{host.title} cannot honour `chat_template_kwargs`.")
    if request.template_options:
        written.add({"chat_template_kwargs": dict(request.template_options)})
    written.offer("unthinking" if _is_unthinking(request) else "effort", _effort(host, request))
    _logprobs(written, host, request)
    _messages(written, host, request, _mask(written, host, form) if form else "")
    is_streamed = (host.streams_masked or not form) and written.offer("stream", {"stream": True})
    written.add({"stream": is_streamed})
    if not is_streamed or not written.offer("stream_options", _USAGE):
        written.body.pop("stream_options", None)
    return written


def may_reason(host: Host, request: Request) -> bool:
    """Whether the table tells of reasoning that the reply will not show."""
    is_asked = request.effort not in (None, "none") and not _is_unthinking(request)
    return host.reasons or (is_asked and bool(host.lacks_while_reasoning))


def isolation(host: Host, request: Request) -> Body:
    """The fields that keep a request with a salt from what others have left in the cache."""
    match host.isolation, request.salt:
        case "cache_salt" | "named salts", str(salt):
            return {"cache_salt": salt}
        case "cache_salt", Unsalted(key):  # One salt covers the whole prompt, so none is shared.
            return {"cache_salt": key}
        case "cache_prompt", str() | Unsalted():
            # A follow-up finds its own call's prompt, which no stranger's can better.
            return {"cache_prompt": any(message.state is host for message in request.messages)}
    return {}


def begun(request: Request) -> str:
    pieces = () if isinstance(request.stage, Projecting) else request.stage.begun
    return b"".join(pieces).decode(errors="replace")


def _is_unthinking(request: Request) -> bool:
    """A reply that is begun has left the place for a thought behind."""
    is_answer = isinstance(request.stage, Answering)
    return bool(request.constraint or (is_answer and begun(request)))


def _effort(host: Host, request: Request) -> Body:
    if _is_unthinking(request):
        return host.unthinking
    return host.efforts.get(request.effort, {}) if request.effort else {}


def _sampling(written: Written, host: Host, sampling: Sampling) -> None:
    for name, neutral in vars(Sampling()).items():
        value, own_name = getattr(sampling, name), host.sampling.get(name)
        if name == "seed":  # No host promises that it repeats, so one that lacks it is no error.
            written.offer("seed", {own_name: value} if own_name and value is not None else {})
        elif name == "temperature" and value in (neutral, DIVERSE_TEMPERATURE):
            written.offer("temperature", {name: value})
        elif value != neutral:
            if not own_name:
                raise InputError(f"{host.title} cannot honour `{name}`.")
            written.add({own_name: value})
        elif own_name and host.neutral_top_k is not None:
            written.add({own_name: host.neutral_top_k if name == "top_k" else value})


def _logprobs(written: Written, host: Host, request: Request) -> None:
    count = min(request.alternatives, _MOST_ALTERNATIVES)
    if not request.constraint and not count:
        return
    if request.needs_tax and host.can_score:
        written.add({"return_token_ids": True})
    if host.counts_logprobs:
        written.offer("logprobs", {"logprobs": max(1, count)})
    elif written.offer("logprobs", {"logprobs": True}) and count:
        written.offer("top_logprobs", {"top_logprobs": count})


def _mask(written: Written, host: Host, form: Format) -> str:
    """Gives what the model must be told, since a host may neither show nor enforce a schema."""
    is_masked = not host.may_ignore_format
    if host.format is not for_api:
        written.add(form.fields)
    elif not written.offer("json_schema", form.fields):
        written.offer("json_object", {"response_format": {"type": "json_object"}})
        is_masked = False
    told = "" if is_masked else f"\n\nWrite only JSON that fits this schema: {encode(form.schema)}"
    return told + '\n\nPut it inside JSON of this form: {"answer": ...}' * form.is_wrapped


def _messages(written: Written, host: Host, request: Request, instruction: str) -> None:
    turns: list[dict[str, Any]] = [
        {"role": message.role, "content": spaced(as_text(message))} for message in request.messages
    ]
    turns[-1]["content"] += spaced(instruction)
    turns = [_with_pictures(*pair, host) for pair in zip(turns, request.messages, strict=True)]
    if beginning := begun(request):
        if host.continuing is None:
            raise InputError(f"{host.title} cannot go on from a last message of the assistant's.")
        turns.append({"role": "assistant", "content": spaced(beginning)} | host.continued_message)
        written.add(host.continuing)
    written.add({"messages": turns})


def _with_pictures(turn: Body, message: Message, host: Host) -> Body:
    """They come before the text, as vision models are trained."""
    pictures = [p.picture for p in message.parts if isinstance(p, Excerpt) and p.picture]
    if not (encoded := [base64.b64encode(picture).decode() for picture in pictures]):
        return turn
    if host.api == "ollama":
        return turn | {"images": encoded}
    urls = ({"url": f"data:image/jpeg;base64,{data}"} for data in encoded)
    images = ({"type": "image_url", "image_url": url} for url in urls)
    return turn | {"content": [*images, {"type": "text", "text": turn["content"].strip() or "."}]}
