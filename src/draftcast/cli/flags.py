"""Groups of options that several commands share."""

import functools
import inspect
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from draftcast.constraints import (
    Choice,
    Constraint,
    Regex,
    Tools,
    compile_constraint,
    load_grammar,
    load_schema,
    load_tools,
)
from draftcast.errors import InputError
from draftcast.files import read_text
from draftcast.generator import Generator
from draftcast.loader import (
    DEFAULT_MODEL,
    DEFAULT_TIMEOUT,
    KEY_VARIABLE,
    LOCAL_ENGINES,
    PROJECTOR_KEY_VARIABLE,
    REMOTE_ENGINES,
)
from draftcast.method.conversation import read_conversation
from draftcast.method.options import DEFAULT_RULE, Method, OnLimit, Options, Rule, Settings
from draftcast.method.prompts import Prompts

# Far more than any context holds; it only keeps an endless stream from filling memory.
MAX_PROMPT_CHARACTERS = 20_000_000
_DEFAULT = Settings()

PromptArgument = Annotated[
    str, Argument(help="Left out, or -, it is read from stdin.", show_default=False)
]
Concurrency = Annotated[int, Option(min=1, max=4096, help="Rows in flight.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no draft, progress or notes.")]


@dataclass
class ConstraintFlags:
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


@dataclass
class ModelFlags:
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help="A Hub id, REPO:QUANT, a folder, a .gguf file, or a served model's name.",
            show_default=f"{DEFAULT_MODEL}, or the server's only model",
        ),
    ] = None
    engine: Annotated[
        str | None,
        Option(
            help=f"One of {', '.join(LOCAL_ENGINES + REMOTE_ENGINES)}.",
            show_default="llama.cpp, or what the server is",
        ),
    ] = None
    base_url: Annotated[
        str | None, Option(metavar="URL", help=f"A server to use. Its key goes in {KEY_VARIABLE}.")
    ] = None
    projector: Annotated[str | None, Option(help="Another model to decode under the mask.")] = None
    projector_engine: Annotated[str | None, Option(help="The projector's engine.")] = None
    projector_base_url: Annotated[
        str | None,
        Option(metavar="URL", help=f"The projector's server, with {PROJECTOR_KEY_VARIABLE}."),
    ] = None
    context: Annotated[int | None, Option(help="Tokens in the cache.", show_default="8192")] = None
    threads: Annotated[int | None, Option(help="By default, the physical cores.")] = None
    device: Annotated[str | None, Option(help="For transformers: cpu, cuda, cuda:1 or mps.")] = None
    timeout: Annotated[float, Option(help="Seconds that a server may stay silent.")] = (
        DEFAULT_TIMEOUT
    )
    replicas: Annotated[int | None, Option(help="The server's data-parallel size.")] = None

    def load(self) -> Generator:
        return Generator(**vars(self))


@dataclass
class DecodingFlags:
    max_tokens: Annotated[int, Option(help="The output's budget.")] = _DEFAULT.max_tokens
    draft_tokens: Annotated[int, Option(help="The draft's budget.")] = _DEFAULT.draft_tokens
    on_limit: Annotated[
        OnLimit, Option(help="At the output's budget: fail, or close the value validly.")
    ] = _DEFAULT.on_limit
    repairs: Annotated[int, Option(help="Further tries after an invalid output.")] = (
        _DEFAULT.repairs
    )
    mend: Annotated[bool, Option(help="Keep the mask from inventing values.")] = _DEFAULT.mend
    temperature: Annotated[float | None, Option(help="By default, greedy.")] = None
    top_p: Annotated[float, Option(help="Sample from the likeliest tokens only.")] = _DEFAULT.top_p
    seed: Annotated[int | None, Option(help="Makes sampling repeatable.")] = None
    tax: Annotated[bool, Option("--tax", help="Measure the tax on vLLM, by a second call.")] = False
    system: Annotated[str | None, Option(help="A system message.")] = None
    prompts: Annotated[
        Path | None, Option(metavar="FILE", help="TOML that replaces our instructions.")
    ] = None

    def options(self, **more: Any) -> Options:
        """Checked now, so that a mistake does not wait for the model to load."""
        options = vars(self) | {"prompts": _read_prompts(self.prompts)} | more
        Settings.read(options)
        return cast(Options, options)


@dataclass
class MethodFlags(DecodingFlags):
    method: Annotated[
        Method, Option(help="dccd drafts first; constrained only masks; auto drafts when unsure.")
    ] = _DEFAULT.method
    k: Annotated[int, Option("-k", help="Make this many candidates, and choose one.")] = _DEFAULT.k
    select: Annotated[Rule, Option(help="How to choose among candidates.")] = DEFAULT_RULE


def read_prompt(argument: str, system: str | None) -> str:
    prompt = argument
    if argument == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Give a prompt, as an argument or on stdin.")
        prompt = read_text(sys.stdin.buffer, MAX_PROMPT_CHARACTERS).strip()
    read_conversation(prompt, system)
    return prompt


def _read_prompts(path: Path | None) -> Prompts:
    try:
        texts = tomllib.loads(read_text(path, MAX_PROMPT_CHARACTERS)) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    names = [field.name for field in fields(Prompts)]
    if not all(name in names and isinstance(text, str) for name, text in texts.items()):
        raise InputError(f"{path} may hold only the strings {', '.join(names)}.")
    return Prompts(**texts)


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group as one keyword parameter; Typer sees the group's fields."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        built = {
            name: group(*(values.pop(f.name) for f in fields(group)))
            for name, group in groups.items()
        }
        command(**built, **values)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(wrapper)["__signature__"] = inspect.Signature(flat)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return wrapper
