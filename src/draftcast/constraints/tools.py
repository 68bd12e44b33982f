"""Tools as an output type: one JSON value that holds either calls or a reply.

The format is ours and lives in the prompt, so it works whatever the chat template knows.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from uuid import uuid4

from draftcast.constraints.constraint import Constraint, InvalidValueError, OutputSpec
from draftcast.constraints.functions import Function, read_function
from draftcast.constraints.limits import MAX_TOOLS
from draftcast.constraints.schema import from_shapes
from draftcast.constraints.schema.shapes import Array, Literals, Object, Shape, Value, encode
from draftcast.constraints.schema.wording import describe
from draftcast.errors import ConstraintError
from draftcast.files import parse_json

Tool = Callable[..., Any] | Mapping[str, Any]
_WORD = r"[a-z0-9]+|[^\W_]"  # Some scripts put no blank between their own words and a name.
_MODES = ("auto", "required", "none")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]  # For a Python function, of its parameters' types.
    arguments_json: str = field(default="{}", repr=False, compare=False)
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:24]}", repr=False, compare=False)

    def result(self, content: str) -> dict[str, Any]:
        """The chat message that gives the model this call's outcome."""
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True)
class ToolReply:
    """Calls to make or, if there are none, a reply: text, or a value of the `response` type."""

    calls: tuple[ToolCall, ...] = ()
    reply: Any = None
    reply_text: str | None = field(default=None, repr=False, compare=False)

    def message(self) -> dict[str, Any]:
        """This turn as a chat message, in OpenAI's shape."""
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": c.arguments_json},
            }
            for c in self.calls
        ]
        return {"role": "assistant", "content": self.reply_text} | (
            {"tool_calls": calls} if calls else {}
        )


@dataclass(frozen=True, eq=False)
class Tools(OutputSpec[ToolReply]):
    """Python functions or OpenAI tool definitions. They are described, and never called.

    `choice` is "auto", "required", "none", a tool's name, or OpenAI's object for a named tool.
    """

    tools: Sequence[Tool]
    choice: Literal["auto", "required", "none"] | str | Mapping[str, Any] = "auto"
    parallel: bool = True
    response: object = None  # The output type of a reply; by default, text.


def write_calls(calls: Iterable[tuple[str, Any]]) -> str:
    """Earlier calls, as the model would have written them."""
    return encode({"calls": [{"name": name, "arguments": given} for name, given in calls]})


def write_result(name: str, content: str) -> str:
    return f"Result of {name}:\n{content}"


def holds_result(text: str) -> bool:
    return bool(re.search(f"(?m)^{write_result('.+', '')}", text))


def compile_tools(spec: Tools, response: Constraint[Any]) -> Constraint[ToolReply]:
    return _compile(spec, _read_functions(spec.tools), response)


def _compile(
    spec: Tools, functions: dict[str, Function], response: Constraint[Any]
) -> Constraint[ToolReply]:
    if not response.root:
        raise ConstraintError("Beside tools, the response must be JSON: a schema or a type.")
    name = _named(spec.choice)
    if name is not None and name not in functions:
        raise ConstraintError(f"The tool choice {name!r} is not one of: {', '.join(functions)}.")
    offered = {} if spec.choice == "none" else {name: functions[name]} if name else functions
    may_reply = spec.choice in ("auto", "none")
    most = None if spec.parallel and not name else 1
    call = Value("#", options=[_call(function) for function in offered.values()])
    forms: list[Shape] = []
    notations = []
    if offered:
        forms.append(_record(calls=Value("#", options=[Array([], call, 1, most)])))
        notations.append('{"calls": [{"name": ..., "arguments": {...}}]}')
    if may_reply:
        forms.append(_record(reply=response.root))
        # Shown no quotes, models begin an object there.
        notations.append('{"reply": "..."}' if spec.response is None else '{"reply": ...}')

    def parse(text: str) -> ToolReply:
        try:
            value = parse_json(text)
        except ValueError as error:
            raise InvalidValueError(f"it is not usable JSON: {error}") from error
        match value:
            case {"calls": [_, *_] as calls, **rest} if not rest and len(calls[:most]) == len(
                calls
            ):
                return ToolReply(tuple(_read_call(call, offered) for call in calls))
            case {"reply": reply, **rest} if may_reply and not rest:
                shown = reply if spec.response is None else encode(reply)
                return ToolReply(reply=response.parse(encode(reply)), reply_text=shown)
        raise InvalidValueError(f"it must have the form {' or '.join(notations)}")

    calling = "one tool call" if most else "one tool call for each thing to do"
    replying = "a reply" + ("." if spec.response is None else f" that gives {response.wording}")
    is_decision = len(forms) > 1
    if is_decision:
        notations = [f"{notations[0]} to call tools", f"{notations[1]} if no call is needed"]
    entries = list(map(_entry, offered.values()))
    if is_decision and spec.response is not None:
        entries.append(f"Once no call is needed, the answer must give {response.wording}")

    def decide(draft: str, conversation: str) -> Constraint[ToolReply]:
        """Left to choose again, small models call after drafting an answer, and the reverse."""
        if any(re.search(rf'"name":\s*{re.escape(encode(name))}', draft) for name in offered):
            return _compile(replace(spec, choice="required"), functions, response)
        if any(_asks_for(name, draft, conversation) for name in offered):
            return constraint
        return _compile(replace(spec, choice="none"), functions, response)

    constraint: Constraint[ToolReply] = replace(
        from_shapes(Value("#", options=forms), parse),
        wording=f"{calling}, or else {replying}"
        if is_decision
        else f"{calling}."
        if offered
        else replying,
        notation=f"JSON: {', or '.join(notations)}",
        catalogue="\n\n".join(entries),
        decide=decide if is_decision else None,
        source=encode(
            [
                most,
                may_reply and response.source,
                *((f.name, f.description, f.source) for f in offered.values()),
            ]
        ),
    )
    return constraint


def _asks_for(name: str, draft: str, conversation: str) -> bool:
    if write_result(name, "") in conversation:  # An answer may well name the tool that it rests on.
        return f"{name}(" in draft
    return _words(name.rpartition(".")[2]) in _words(draft)


def _words(text: str) -> str:
    return f" {' '.join(re.findall(_WORD, text.casefold()))} "


def _read_functions(tools: Sequence[Tool]) -> dict[str, Function]:
    if isinstance(tools, str) or not isinstance(tools, Sequence) or not 0 < len(tools) <= MAX_TOOLS:
        raise ConstraintError(f"Tools takes a list of 1 to {MAX_TOOLS} functions or definitions.")
    functions: dict[str, Function] = {}
    for function in map(read_function, tools):
        if functions.setdefault(function.name, function) is not function:
            raise ConstraintError(f"Two tools are named {function.name!r}.")
    return functions


def _named(choice: object) -> str | None:
    match choice:
        case str(mode) if mode in _MODES:
            return None
        case (
            str(name) | {"function": {"name": str(name)}} | {"type": "function", "name": str(name)}
        ):
            return name
    raise ConstraintError(f"The tool choice must be {', '.join(_MODES)} or one named function.")


def _record(**members: Value) -> Object:
    return Object(members, list(members))


def _call(function: Function) -> Object:
    name = Value("#", options=[Literals((function.name,))])
    return _record(name=name, arguments=function.arguments)


def _entry(function: Function) -> str:
    _, _, fields = describe(function.arguments).partition("\n")
    heading = ": ".join(filter(None, [function.name, function.description]))
    return f"{heading}\n{fields or '(no arguments)'}"


def _read_call(call: object, offered: Mapping[str, Function]) -> ToolCall:
    match call:
        case {"name": str(name), "arguments": dict(arguments)} if name in offered:
            text = encode(arguments)
            try:
                return ToolCall(name, offered[name].parse(text), text)
            except InvalidValueError as error:
                raise InvalidValueError(f"in the arguments of {name}, {error}") from error
    raise InvalidValueError("each call needs the name of an offered tool, and its arguments")
