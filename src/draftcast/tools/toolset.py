"""Compiles tools to a constraint on one JSON value, which holds either calls or a reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from draftcast.constraints import compile_constraint
from draftcast.constraints.constraint import Constraint, InvalidValueError, SelfCompiling
from draftcast.constraints.limits import COMPILING, MAX_TOOLS, VALIDATING
from draftcast.constraints.sandbox import shared_budget
from draftcast.constraints.schema import from_shapes
from draftcast.constraints.schema.wording import describe
from draftcast.constraints.shapes import Array, Literals, Object, Shape, Value, encode
from draftcast.errors import ConstraintError
from draftcast.files import parse_json
from draftcast.tools.calls import ToolCall, ToolReply
from draftcast.tools.functions import Function, read_function

Tool = Callable[..., Any] | Mapping[str, Any]
_MODES = ("auto", "required", "none")


@dataclass(frozen=True, eq=False)
class Tools(SelfCompiling[ToolReply]):
    """Python functions or OpenAI tool definitions. They are described, and never called.

    `choice` is "auto", "required", "none", a tool's name, or OpenAI's object for a named tool.
    """

    tools: Sequence[Tool]
    choice: Literal["auto", "required", "none"] | str | Mapping[str, Any] = "auto"
    parallel: bool = True
    response: object = None  # The output type of a reply; by default, text.

    def compile(self) -> "Toolset":
        with shared_budget(COMPILING):
            response = compile_constraint(str if self.response is None else self.response)
            return _compile(self, _read_functions(self.tools), response)


@dataclass(frozen=True, eq=False, kw_only=True)
class Toolset(Constraint[ToolReply]):
    """Compiled tools."""

    spec: Tools = field(repr=False)
    offered: Mapping[str, Function] = field(repr=False)
    response: Constraint[Any] = field(repr=False)
    catalogue: str = field(repr=False)  # Describes the offered tools to the model.

    @property
    def placeholders(self) -> dict[str, str]:
        return super().placeholders | {"tools": self.catalogue}

    def limited_to(self, choice: Literal["required", "none"]) -> "Toolset":
        return _compile(replace(self.spec, choice=choice), self.offered, self.response)


def _compile(spec: Tools, functions: Mapping[str, Function], response: Constraint[Any]) -> Toolset:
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

    @shared_budget(VALIDATING)
    def parse(text: str, context: Any = None) -> ToolReply:
        try:
            value = parse_json(text)
        except ValueError as error:
            raise InvalidValueError(f"it is not usable JSON: {error}") from error
        match value:
            case {"calls": [_, *_] as calls, **rest} if not rest and len(calls[:most]) == len(
                calls
            ):
                return ToolReply(
                    tuple(_read_call(n, call, offered, context) for n, call in enumerate(calls))
                )
            case {"reply": reply, **rest} if may_reply and not rest:
                shown = reply if spec.response is None else encode(reply)
                try:
                    return ToolReply(reply=response.parse(encode(reply), context), reply_text=shown)
                except InvalidValueError as error:
                    raise InvalidValueError(str(error), error.below("reply")) from error
        raise InvalidValueError(f"it must have the form {' or '.join(notations)}")

    calling = "one tool call" if most else "one tool call for each thing to do"
    replying = "a reply" + ("." if spec.response is None else f" that gives {response.wording}")
    is_decision = len(forms) > 1
    if is_decision:
        notations = [f"{notations[0]} to call tools", f"{notations[1]} if no call is needed"]
    entries = list(map(_entry, offered.values()))
    if is_decision and spec.response is not None:
        entries.append(f"Once no call is needed, the answer must give {response.wording}")

    wording = f"{calling}." if offered else replying
    constraint = replace(
        from_shapes(Value("#", options=forms), parse),
        wording=f"{calling}, or else {replying}" if is_decision else wording,
        notation=f"JSON: {', or '.join(notations)}",
        source=encode(
            [
                most,
                may_reply and response.source,
                *((f.name, f.description, f.source) for f in offered.values()),
            ]
        ),
    )
    catalogue = "\n\n".join(entries)
    return Toolset(
        **{f.name: getattr(constraint, f.name) for f in fields(constraint)},
        spec=spec,
        offered=offered,
        response=response,
        catalogue=catalogue,
    )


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


def _read_call(index: int, call: object, offered: Mapping[str, Function], context: Any) -> ToolCall:
    match call:
        case {"name": str(name), "arguments": dict(arguments)} if name in offered:
            text = encode(arguments)
            try:
                return ToolCall(name, offered[name].parse(text, context), text)
            except InvalidValueError as error:
                paths = error.below("calls", index, "arguments")
                raise InvalidValueError(f"in the arguments of {name}, {error}", paths) from error
    raise InvalidValueError("each call needs the name of an offered tool, and its arguments")
