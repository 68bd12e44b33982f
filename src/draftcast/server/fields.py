"""The request fields that both APIs share."""

import json
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model, model_validator

from draftcast.constraints import Choice, Grammar, Regex
from draftcast.declaring import declarations
from draftcast.errors import InputError
from draftcast.options import CacheSalt, Options
from draftcast.tools import Tools

T = TypeVar("T")
Json = dict[str, Any]
Items = Annotated[list[T], Field(fail_fast=True)]  # An error for each item could fill memory.
_MOST_UNKNOWN = 100
Count = Annotated[int, Field(ge=1)]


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
ServedOptions: Any = create_model("ServedOptions", __base__=Strict, **_SERVED)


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


class Common(Strict):
    model: str | None = Field(
        None, description="Any name: there is one model, and replies name it."
    )
    stream: bool | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: int | None = None
    tools: Items[Json] | None = None
    tool_choice: Literal["auto", "required", "none"] | Json | None = None
    parallel_tool_calls: bool | None = None
    structured_outputs: StructuredOutputs | None = None
    draftcast: ServedOptions | None = None
    cache_salt: CacheSalt | None = Field(
        None, description="A secret. Requests that have the same one share any cached prefix."
    )
    top_logprobs: Annotated[int | None, only(0)] = None
    # These say nothing about the answer.
    user: str | None = None
    metadata: Json | None = None
    store: bool | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None

    def constraint(self, response_format: object) -> object:
        extended = self.structured_outputs.output_types() if self.structured_outputs else []
        given = [each for each in (response_format, *extended) if each is not None]
        if len(given) > 1:
            raise InputError(
                "Give one constraint: a response format, or one key of `structured_outputs`."
            )
        response = given[0] if given else None
        tools, choice = self.tools or [], self.tool_choice or "auto"
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            tools, choice = _allowed(tools, choice.get("allowed_tools", choice))
        if choice == "none" or (choice == "auto" and not tools):
            return response
        if not tools:
            raise InputError("`tool_choice` asks for a call, but there is no such tool in `tools`.")
        return Tools(tools, choice, self.parallel_tool_calls is not False, response)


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
