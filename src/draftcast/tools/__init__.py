"""Tools as an output type. They are described to the model, and never run."""

from draftcast.tools.calls import ToolCall, ToolReply
from draftcast.tools.toolset import Tools, Toolset

__all__ = ["ToolCall", "ToolReply", "Tools", "Toolset"]
