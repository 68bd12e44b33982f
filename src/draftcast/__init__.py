"""Valid and right structured output from language models."""

from draftcast.constraints import (
    Choice,
    Constraint,
    Grammar,
    Quote,
    Regex,
    compile_constraint,
)
from draftcast.engines.protocol import Intervention, Token
from draftcast.errors import (
    ConstraintError,
    DraftcastError,
    EngineError,
    InputError,
    ModelError,
    OutputError,
    PromptTooLongError,
    RefusalError,
    TruncatedError,
)
from draftcast.events import DraftText, OutputText, PartialValue, Withdrawn
from draftcast.generator import Generator
from draftcast.loader import load_engine
from draftcast.options import Options
from draftcast.prompts import Prompts
from draftcast.record import Candidate
from draftcast.result import Result
from draftcast.tools import ToolCall, ToolReply, Tools
from draftcast.usage import Usage

__all__ = [
    "Candidate",
    "Choice",
    "Constraint",
    "ConstraintError",
    "DraftText",
    "DraftcastError",
    "EngineError",
    "Generator",
    "Grammar",
    "InputError",
    "Intervention",
    "ModelError",
    "Options",
    "OutputError",
    "OutputText",
    "PartialValue",
    "PromptTooLongError",
    "Prompts",
    "Quote",
    "RefusalError",
    "Regex",
    "Result",
    "Token",
    "ToolCall",
    "ToolReply",
    "Tools",
    "TruncatedError",
    "Usage",
    "Withdrawn",
    "compile_constraint",
    "load_engine",
]
