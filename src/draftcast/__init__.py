"""Valid and right structured output from language models."""

from draftcast.constraints import (
    Choice,
    Constraint,
    Grammar,
    Regex,
    ToolCall,
    ToolReply,
    Tools,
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
    TruncatedError,
)
from draftcast.generator import Generator
from draftcast.loader import load_engine
from draftcast.method.options import Options
from draftcast.method.prompts import Prompts
from draftcast.result import Candidate, DraftText, OutputText, Result, Usage, Withdrawn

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
    "PromptTooLongError",
    "Prompts",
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
