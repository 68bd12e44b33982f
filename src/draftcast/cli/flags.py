"""Groups of options that several commands share."""

import functools
import inspect
import sys
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_args

from typer import Argument, Context, Option

from draftcast.constraints import (
    Choice,
    Constraint,
    Regex,
    compile_constraint,
    load_grammar,
    load_schema,
    load_tools,
)
from draftcast.conversation import Prompt, read_conversation
from draftcast.declaring import Declaration, declarations
from draftcast.declaring import Option as Declared
from draftcast.documents.document import Document
from draftcast.errors import InputError
from draftcast.examples import read_examples
from draftcast.files import read_text
from draftcast.loader import DEFAULT_MODEL, ModelOptions
from draftcast.options import Options, read_options
from draftcast.prompts import Prompts
from draftcast.tools import Tools

# Far more than any context holds; it only keeps an endless stream from filling memory.
MAX_PROMPT_CHARACTERS = 20_000_000

PromptArgument = Annotated[
    str, Argument(help="Left out, or -, it is read from stdin.", show_default=False)
]
Template = Annotated[str | None, Option(help="Builds each prompt: 'Classify: {column}'.")]
Files = Annotated[
    list[str] | None, Option("--file", metavar="PATH", help="A document to read; repeat it.")
]
RowFiles = Annotated[
    list[str] | None,
    Option("--file", metavar="PATH", help="A document for each row, as in '{column}'; repeat it."),
]
Sheet = Annotated[str | None, Option(help="The workbook's sheet, if several fit.")]
Encoding = Annotated[
    str | None, Option(help="Of the rows, and of documents and examples that are not Unicode.")
]
Concurrency = Annotated[int, Option(min=1, max=4096, help="Rows in flight.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no draft, progress or notes.")]


@dataclass
class _ConstraintFlags:
    schema: Annotated[
        str | None, Option(metavar="FILE", help="A JSON Schema (JSON or YAML), or module:Class.")
    ] = None
    regex: Annotated[str | None, Option(help="A pattern for the whole output.")] = None
    choice: Annotated[list[str] | None, Option(help="One allowed output; repeat it.")] = None
    grammar: Annotated[Path | None, Option(metavar="FILE", help="A Lark or GBNF grammar.")] = None
    tools: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="OpenAI tool definitions, or module:functions. With it, --schema is for replies.",
        ),
    ] = None
    tool_choice: Annotated[str, Option(help="auto, required, none, or a tool's name.")] = "auto"
    parallel: Annotated[bool, Option(help="Allow several tool calls at once.")] = True

    def compile(self) -> Constraint[Any] | None:
        output_type = self._output_type()
        if self.tools is not None:
            output_type = Tools(
                load_tools(self.tools), self.tool_choice, self.parallel, output_type
            )
        elif self.tool_choice != "auto":
            raise InputError("--tool-choice needs --tools.")
        return None if output_type is None else compile_constraint(output_type)

    def _output_type(self) -> object:
        names = ("schema", "regex", "choice", "grammar")
        given = [f"--{name}" for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"Give one constraint, not {' and '.join(given)}.")
        if self.schema is not None:
            return load_schema(self.schema)
        if self.regex is not None:
            return Regex(self.regex)
        if self.grammar is not None:
            return load_grammar(self.grammar)
        return Choice(self.choice) if self.choice else None


class _Names(TypedDict, total=False):
    model: Annotated[
        str | None,
        Declared(
            "A Hub id, REPO:QUANT, a folder, a .gguf file, or a served model's name.",
            flags=("--model", "-m"),
            shown_default=f"{DEFAULT_MODEL}, or the server's only model",
        ),
    ]
    projector: Annotated[str | None, Declared("Another model to decode under the mask.")]


class _Models(_Names, ModelOptions):
    """All that `Generator` takes."""


def read_prompt(argument: str, system: str | None, documents: Sequence[Document] = ()) -> Prompt:
    prompt = argument
    if documents:
        parts: list[str | Document] = [prompt, *documents]
        return parts[prompt in ("", "-") :]
    if argument == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Give a prompt, as an argument or on stdin.")
        prompt = read_stdin()
    read_conversation(prompt, system)
    return prompt


def read_stdin() -> str:
    return read_text(sys.stdin.buffer, MAX_PROMPT_CHARACTERS).strip() if sys.stdin else ""


def read_prompts_file(path: Path) -> Prompts:
    try:
        texts = tomllib.loads(read_text(path, MAX_PROMPT_CHARACTERS))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    names = [field.name for field in fields(Prompts)]
    if bad := [n for n, text in texts.items() if n not in names or not isinstance(text, str)]:
        raise InputError(
            f"{path} has a bad key: {', '.join(bad)}. It may hold only the strings "
            f"{', '.join(names)}."
        )
    return Prompts(**texts)


# Options whose flag names a file.
_READERS: dict[str, Callable[[Path], object]] = {
    "plan": Path,
    "prompts": read_prompts_file,
    "examples": Path,  # `_options` reads it, with the command's template and encoding.
    "draft": functools.partial(read_text, limit=MAX_PROMPT_CHARACTERS),
}


@dataclass(frozen=True, eq=False)
class _Group:
    """Flags that reach a command as one value, which is built before any model is loaded."""

    parameters: list[inspect.Parameter]
    # Also takes the rows' template and encoding.
    build: Callable[[dict[str, Any], str | None, str | None], object]


def _flag(name: str, declared: Declaration) -> inspect.Parameter:
    option = declared.option
    kind, default, metavar = declared.plain_type, option.default, option.metavar
    if name in _READERS:
        kind, default, metavar = Path | None, None, "FILE"
    shown = option.shown_default or True
    flag = Option(*option.flags, help=option.help, metavar=metavar, show_default=shown)
    kind = Annotated[kind, flag]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _flags(options: type, *scopes: str) -> list[inspect.Parameter]:
    return [_flag(n, d) for n, d in declarations(options).items() if d.option.scope in scopes]


def _options(values: dict[str, Any], template: str | None, encoding: str | None) -> Options:
    given = {name: value for name, value in values.items() if value is not None}
    given |= {name: read(given[name]) for name, read in _READERS.items() if name in given}
    if "examples" in given:
        given["examples"] = read_examples(given["examples"], template, encoding)
    return read_options(given)


ConstraintFlags = Annotated[
    Constraint[Any] | None,
    _Group(
        list(inspect.signature(_ConstraintFlags).parameters.values()),
        lambda values, *_: _ConstraintFlags(**values).compile(),
    ),
]
ModelFlags = Annotated[_Models, _Group(_flags(_Models, "shared"), lambda values, *_: values)]
DecodingFlags = Annotated[Options, _Group(_flags(Options, "shared"), _options)]
PlanFlags = Annotated[Options, _Group(_flags(Options, "shared", "plan"), _options)]
CallFlags = Annotated[Options, _Group(_flags(Options, "shared", "plan", "call"), _options)]


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group as one keyword parameter; Typer sees the group's flags."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        match get_args(parameter.annotation):
            case [_, _Group() as group]:
                groups[name] = group
                parameters += group.parameters
            case _:
                parameters.append(parameter)

    @functools.wraps(command)
    def wrapper(typer_context: Context, **values: Any) -> None:
        # A flag that was left out must not overrule a plan.
        for name in values.keys() & declarations(Options).keys():
            source = typer_context.get_parameter_source(name)
            values[name] = None if source and source.name == "DEFAULT" else values[name]
        of_rows = [
            next((values[p.name] for p in parameters if p.annotation is flag), None)
            for flag in (Template, Encoding)
        ]
        built = {
            name: group.build({f.name: values.pop(f.name) for f in group.parameters}, *of_rows)
            for name, group in groups.items()
        }
        command(**built, **values)

    parameters.append(
        inspect.Parameter("typer_context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    )
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(wrapper)["__signature__"] = inspect.Signature(flat)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return wrapper
