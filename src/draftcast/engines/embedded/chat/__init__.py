"""Turns messages into prompt tokens with the model's own template."""

from draftcast.engines.embedded.chat.prompt import Chat, Transcript
from draftcast.engines.embedded.chat.settings import Settings, may_think

__all__ = ["Chat", "Settings", "Transcript", "may_think"]
