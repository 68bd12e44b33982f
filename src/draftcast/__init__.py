"""Valid and right structured output from language models."""

from draftcast.constraints import (
    Choice,
    Constraint,
    Grammar,
    Quote,
    Regex,
    compile_constraint,
)
from draftcast.documents.document import Document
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
from draftcast.events import DraftText, OutputText, PartialValue, Progress, Withdrawn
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
    "Document",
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
    "Progress",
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
