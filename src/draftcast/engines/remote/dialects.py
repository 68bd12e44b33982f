"""What each kind of server wants in a request, and how it words its reply.

They all ignore fields that they do not know, so each gets its own and no other's.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

from draftcast.constraints import Constraint
from draftcast.constraints.gbnf import is_gbnf
from draftcast.constraints.patterns import without_assertions
from draftcast.constraints.schema.portable import Schema, is_strict, to_schema
from draftcast.constraints.shapes import Literals, Object, Value, encode
from draftcast.engines.protocol import Prefill, Request, Unsalted
from draftcast.errors import ConstraintError

Body = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A constraint in a server's fields. The value may come wrapped in JSON, under `path`."""

    fields: Body
    path: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Delta:
    """One chunk of a reply."""

    text: str = ""
    thought: str = ""
    logprobs: list[Body] = field(default_factory=list)
    finish: str | None = None
    prefill: Prefill | None = None
    written: int | None = None
    token_ids: list[int] = field(default_factory=list)  # The prompt's, then the reply's.


class OpenAI:
    name: ClassVar[str] = "openai"
    title: ClassVar[str] = "An OpenAI-compatible API"
    has_ranks: ClassVar[bool] = False
    can_score: ClassVar[bool] = False  # Whether a second call can give the tax.
    counts_budget: ClassVar[bool] = True  # Whether a prompt must fit together with its budget.
    # The fields that make it go on from a last message of the assistant's; None if it cannot.
    continuing: ClassVar[Body | None] = None

    def path(self, api: str) -> str:
        return f"{api}/chat/completions"

    def health_path(self, api: str) -> str:
        return f"{api}/models"

    def format(self, constraint: Constraint[Any]) -> Format:
        root = self._shapes(constraint)
        is_object = len(root.options) == 1 and isinstance(root.options[0], Object)
        if not is_object:  # Hosted APIs take no other root.
            root = Value("#", options=[Object({"value": root}, ["value"])])
        return Format(
            _response_format(to_schema(root), is_strict(root)), None if is_object else ("value",)
        )

    def _shapes(self, constraint: Constraint[Any]) -> Value:
        if constraint.kind == "choice":
            return Value("#", options=[Literals(tuple(_choices(constraint)))])
        if not constraint.root:
            is_lark = constraint.kind == "grammar" and not is_gbnf(constraint.source)
            raise ConstraintError(
                f"{self.title} cannot enforce a {'Lark ' * is_lark}{constraint.kind}. "
                "Use vLLM, SGLang, or a local model as the projector."
            )
        return constraint.root

    def body(self, request: Request, context: int | None) -> Body:
        body: Body = {
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_tokens": request.max_tokens,
            "temperature": request.sampling.temperature,
        }
        body |= {} if request.sampling.seed is None else {"seed": request.sampling.seed}
        body |= {} if request.sampling.top_p == 1 else {"top_p": request.sampling.top_p}
        return body | ({"logprobs": True} if request.constraint else {})

    def isolation(self, request: Request) -> Body:
        """The fields that keep a request with a salt from what others have left in the cache."""
        return {}

    def read(self, chunk: Body) -> Delta:
        choice = (chunk.get("choices") or [{}])[0]
        delta, usage = choice.get("delta") or {}, chunk.get("usage") or {}
        return Delta(
            text=delta.get("content") or "",
            thought=delta.get("reasoning") or delta.get("reasoning_content") or "",
            logprobs=(choice.get("logprobs") or {}).get("content") or [],
            finish=choice.get("finish_reason"),
            prefill=self._prefill(chunk),
            written=usage.get("completion_tokens"),
            token_ids=(chunk.get("prompt_token_ids") or []) + (choice.get("token_ids") or []),
        )

    def _prefill(self, chunk: Body) -> Prefill | None:
        usage = chunk.get("usage") or {}
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return Prefill(usage["prompt_tokens"], cached) if usage.get("prompt_tokens") else None


class Draftcast(OpenAI):
    """Another `draftcast serve`, which itself keeps unsalted requests apart."""

    def health_path(self, api: str) -> str:
        return "/health"

    def isolation(self, request: Request) -> Body:
        return {"cache_salt": request.salt} if isinstance(request.salt, str) else {}


class _OpenEngine(OpenAI):
    continuing: ClassVar[Body | None] = {
        "continue_final_message": True,
        "add_generation_prompt": False,
    }

    def health_path(self, api: str) -> str:
        return "/health"

    def isolation(self, request: Request) -> Body:
        # One salt covers the whole prompt, so an unsalted request can share none of it.
        salt = request.salt
        return {"cache_salt": salt.key if isinstance(salt, Unsalted) else salt}

    def body(self, request: Request, context: int | None) -> Body:
        # A model's own sampling defaults would apply where ours are left out.
        body = super().body(request, context)
        body |= {"top_p": request.sampling.top_p, "top_k": -1, "min_p": 0}
        body["stream_options"]["continuous_usage_stats"] = True
        if request.constraint:
            body["chat_template_kwargs"] = {"enable_thinking": False, "thinking": False}
        return body


class Vllm(_OpenEngine):
    name, title, has_ranks, can_score = "vllm", "vLLM", True, True

    def format(self, constraint: Constraint[Any]) -> Format:
        if constraint.root:
            return Format({"structured_outputs": {"json": to_schema(constraint.root)}})
        source = _choices(constraint) if constraint.kind == "choice" else _source(constraint)
        return Format({"structured_outputs": {constraint.kind: source}})

    def body(self, request: Request, context: int | None) -> Body:
        # A penalty would change what is decoded, and with it the tax.
        body = super().body(request, context) | {"repetition_penalty": 1}
        return body | ({"return_token_ids": True} if request.needs_tax else {})


class Sglang(_OpenEngine):
    name, title, has_ranks = "sglang", "SGLang", True

    def format(self, constraint: Constraint[Any]) -> Format:
        if constraint.root:
            return Format(_response_format(to_schema(constraint.root), strict=True))
        if constraint.kind == "choice":
            words = (re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", c) for c in _choices(constraint))
            return Format({"regex": f"({'|'.join(words)})"})
        return Format({"regex" if constraint.kind == "regex" else "ebnf": _source(constraint)})


class LlamaServer(_OpenEngine):
    name, title, counts_budget = "llama-server", "llama-server", False

    def format(self, constraint: Constraint[Any]) -> Format:
        if constraint.kind == "choice":
            words = (re.sub(r'[\x00-\x1f"\\]', _gbnf_escape, c) for c in _choices(constraint))
            return Format({"grammar": "root ::= " + " | ".join(f'"{word}"' for word in words)})
        if constraint.kind == "grammar" and is_gbnf(constraint.source):
            return Format({"grammar": constraint.source})
        return Format(_response_format(to_schema(self._shapes(constraint)), strict=True))

    def body(self, request: Request, context: int | None) -> Body:
        return super().body(request, context) | {"top_k": 0, "timings_per_token": True}

    def isolation(self, request: Request) -> Body:
        # It knows no salt. A follow-up finds its own call's prompt, which no stranger's can better.
        return {"cache_prompt": any(message.state is self for message in request.messages)}

    def _prefill(self, chunk: Body) -> Prefill | None:
        match chunk:
            case {"timings": {"cache_n": cached, "prompt_n": read}}:
                return Prefill(cached + read, cached)
        return super()._prefill(chunk)


class Ollama(OpenAI):
    """Its native API: the OpenAI route truncates long prompts silently."""

    name, title, counts_budget = "ollama", "Ollama", False

    def path(self, api: str) -> str:
        return "/api/chat"

    def format(self, constraint: Constraint[Any]) -> Format:
        path = () if constraint.kind == "choice" else None
        return Format({"format": to_schema(self._shapes(constraint))}, path)

    def body(self, request: Request, context: int | None) -> Body:
        options = {
            "num_predict": request.max_tokens,
            "temperature": request.sampling.temperature,
            "top_p": request.sampling.top_p,
            "top_k": 0,
            "repeat_penalty": 1,  # Its default punishes copying from the draft.
            "seed": request.sampling.seed,
            "num_ctx": context,
        }
        given = {name: value for name, value in options.items() if value is not None}
        body = {"stream": True, "truncate": False, "shift": False, "options": given}
        return body | ({"logprobs": True, "think": False} if request.constraint else {})

    def read(self, chunk: Body) -> Delta:
        message, read = chunk.get("message") or {}, chunk.get("prompt_eval_count")
        return Delta(
            text=message.get("content") or "",
            thought=message.get("thinking") or "",
            logprobs=chunk.get("logprobs") or [],
            finish=chunk.get("done_reason"),
            prefill=Prefill(read, 0) if read else None,
            written=chunk.get("eval_count"),
        )


DIALECTS = {d.name: d for d in (Vllm(), Sglang(), LlamaServer(), Ollama(), OpenAI())}


def unwrap(text: str, path: tuple[str, ...], constraint: Constraint[Any]) -> str:
    """The output inside its wrapping. If it is not there, validation will refuse the text."""
    try:
        value = json.loads(text)
        for key in path:
            value = value[key]
    except (ValueError, LookupError, TypeError):
        return text
    is_bare = constraint.kind == "choice" and isinstance(value, str)
    return value if is_bare else encode(value)


def _response_format(schema: Schema, strict: bool) -> Body:
    described = {"name": "output", "schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def _choices(constraint: Constraint[Any]) -> list[str]:
    return list(json.loads(constraint.source))


def _source(constraint: Constraint[Any]) -> str:
    is_regex = constraint.kind == "regex"
    return without_assertions(constraint.source) if is_regex else constraint.source


def _gbnf_escape(character: re.Match[str]) -> str:
    return rf"\x{ord(character[0]):02x}"
