"""The request fields that the APIs share."""

import json
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model, model_validator

from draftcast.constraints import Choice, Grammar, Regex
from draftcast.declaring import declarations
from draftcast.engines.protocol import Effort
from draftcast.errors import InputError
from draftcast.files import check_unicode
from draftcast.options import CacheSalt, Options
from draftcast.tools import Tools

T = TypeVar("T")
Json = dict[str, Any]
Items = Annotated[list[T], Field(fail_fast=True)]  # An error for each item could fill memory.
_MOST_UNKNOWN = 100
_LEAST_TOP_P = 1e-6  # Less leaves only the likeliest token, and hosts refuse a 0.
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Alternatives = Annotated[int, Field(ge=0, le=20)]
Stop = Annotated[str, Field(min_length=1, max_length=256)]
Stops = Annotated[list[Stop], Field(max_length=16)]
AnyEffort = Annotated[
    Literal[Effort, "max"], AfterValidator(lambda name: "xhigh" if name == "max" else name)
]
ToolChoice = Literal["auto", "required", "none"] | Json


def only(*neutral: object) -> AfterValidator:
    """For a field that we cannot honour: takes the values at which it changes nothing."""

    others = "".join(f", or send {json.dumps(value)}" for value in neutral)

    def check(value: object) -> object:
        if value is not None and value not in neutral:
            raise ValueError(f"this server cannot honour it; leave it out{others}")
        return value

    return AfterValidator(check)


class Strict(BaseModel):
    """An unknown field might change the answer, so it is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_flood(cls, given: object) -> object:
        """An error for each of a great many unknown names would stall the server."""
        most = len(cls.model_fields) + _MOST_UNKNOWN
        if not isinstance(given, dict) or len(given) <= most:
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return dict(islice(given.items(), most)) | {n: given[n] for n in known if n in given}


_SERVED: Any = {
    name: (
        (declared.option.plain_type or declared.annotation) | None,
        Field(None, description=declared.option.help),
    )
    for name, declared in declarations(Options).items()
    if declared.option.is_served
}
_PARTIAL = Field(None, description="Stream structured output as it is written, not once valid.")
ServedOptions: Any = create_model(
    "ServedOptions", __base__=Strict, **_SERVED, partial=(bool | None, _PARTIAL)
)


class SchemaFormat(Strict):
    name: str | None = None
    description: str | None = None
    json_schema: Json | bool | None = Field(default=None, alias="schema")
    strict: bool | None = None  # We always are.

    def output_type(self) -> object:
        schema = {"type": "object"} if self.json_schema is None else self.json_schema
        if self.description and isinstance(schema, dict):
            return {"description": self.description} | schema
        return schema


class StructuredOutputs(Strict):
    """vLLM's extension."""

    json_schema: Json | None = Field(default=None, alias="json")
    json_object: bool | None = None
    regex: str | None = None
    choice: Items[str] | None = None
    grammar: str | None = None

    def output_types(self) -> list[object]:
        return [
            self.json_schema,
            {"type": "object"} if self.json_object else None,
            None if self.regex is None else Regex(self.regex),
            None if self.choice is None else Choice(self.choice),
            None if self.grammar is None else Grammar(self.grammar),
        ]


def _spellable(variables: Json) -> Json:
    check_unicode(json.dumps(variables, ensure_ascii=False), "object")
    return variables


class Common(Strict):
    """A field with the name of one of the library's options sets that option."""

    model: str | None = Field(
        None, description="Any name: there is one model, and replies name it."
    )
    stream: bool | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=-1), AfterValidator(lambda k: max(k, 0))] | None = None
    min_p: Share | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repetition_penalty: Annotated[float, Field(gt=0, le=10)] | None = None
    seed: int | None = None
    chat_template_kwargs: Annotated[Json, AfterValidator(_spellable)] | None = None
    structured_outputs: StructuredOutputs | None = None
    draftcast: ServedOptions | None = None
    cache_salt: CacheSalt | None = Field(
        None, description="A secret. Requests that have the same one share any cached prefix."
    )
    # These say nothing about the answer.
    user: str | None = None
    metadata: Json | None = None
    store: bool | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
    prompt_cache_options: Json | None = None

    @property
    def is_partial(self) -> bool:
        return bool(self.stream and self.draftcast and self.draftcast.partial)

    def options(self, **own: object) -> Json:
        """Those that the request sets. `own` are the ones that each API spells in its own way."""
        given = [*own.items(), *((name, getattr(self, name)) for name in Common.model_fields)]
        given += self.draftcast or ()
        found = {n: value for n, value in given if value is not None and n in declarations(Options)}
        is_greedy = self.top_p is not None and self.top_p < _LEAST_TOP_P
        return found | {"top_p": 1.0, "temperature": 0.0} if is_greedy else found

    def response_type(self, response_format: object) -> object:
        extended = self.structured_outputs.output_types() if self.structured_outputs else []
        given = [each for each in (response_format, *extended) if each is not None]
        if len(given) > 1:
            raise InputError(
                "Give one constraint: a response format, or one key of `structured_outputs`."
            )
        return given[0] if given else None


class Calling(Common):
    """With tools, as OpenAI's APIs name them."""

    tools: Items[Json] | None = None
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None

    def constraint(self, response_format: object) -> object:
        response, is_parallel = self.response_type(response_format), self.parallel_tool_calls
        return with_tools(response, self.tools or [], self.tool_choice or "auto", is_parallel)


def with_tools(
    response: object, tools: list[Json], choice: ToolChoice, is_parallel: bool | None
) -> object:
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        tools, choice = _allowed(tools, choice.get("allowed_tools", choice))
    if choice == "none" or (choice == "auto" and not tools):
        return response
    if not tools:
        raise InputError("`tool_choice` asks for a call, but there is no such tool in `tools`.")
    return Tools(tools, choice, is_parallel is not False, response)


def _allowed(tools: list[Json], allowed: object) -> tuple[list[Json], Any]:
    match allowed:
        case {"mode": "auto" | "required" as mode, "tools": list(listed)}:
            names = set(map(_name, listed))
            return [tool for tool in tools if _name(tool) in names], mode
    raise InputError('`allowed_tools` needs a `mode`, "auto" or "required", and a list of `tools`.')


def _name(tool: object) -> str | None:
    match tool:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    return None
