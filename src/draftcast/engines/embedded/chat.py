"""Turns messages into prompt tokens with the model's own template."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from draftcast.engines.embedded.cache import common_prefix
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.errors import InputError, ModelError
from draftcast.messages import Message, Part
from draftcast.tools.prompted import as_text

_THOUGHTS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<seed:think>": "</seed:think>"}
# Training-time markup that Jinja does not know; it renders as nothing.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


@dataclass(frozen=True)
class Transcript:
    """A prompt and the reply to it, as the model saw them."""

    chat: "Chat"
    tokens: Sequence[int]
    reply_start: int


class Chat:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._fence = f"\ufdd0{uuid.uuid4().hex}"
        markers = {vocabulary.pieces[t].decode(errors="replace") for t in vocabulary.special}
        longest_first = sorted(filter(None, markers), key=len, reverse=True)
        self._markers = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda v, **kw: json.dumps(
            v, **{"ensure_ascii": False} | kw
        )
        environment.globals.update(
            raise_exception=_refuse,
            strftime_now=lambda pattern: datetime.now().strftime(pattern),
            bos_token="" if vocabulary.bos is None else self._text([vocabulary.bos]),
            eos_token=self._text(vocabulary.end[:1]),
        )
        source = _GENERATION_TAG.sub(
            lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], vocabulary.template
        )
        try:
            self._template = environment.from_string(source)
        except TemplateError as error:
            raise ModelError(f"The model's chat template is broken: {error}") from error
        self._has_system_role = self._shows_system_message()

    def prompt(self, messages: Sequence[Message], *, think: bool) -> list[int]:
        """Tokens after which the model writes its reply."""
        earlier = messages[-2].state if len(messages) > 2 else None
        if isinstance(earlier, Transcript) and earlier.chat is self:
            head = list(earlier.tokens)
            head += self._close_thought(self._text(head[max(0, earlier.reply_start - 8) :]))
            text = self._after_reply(messages, think)
        else:
            head = []
            text = self._render(messages, think)
        tokens = head + self._encode(text)
        if not think:
            tokens += self._close_thought(text[-32:])
        bos = self._vocabulary.bos
        if self._vocabulary.adds_bos and bos is not None and tokens[:1] != [bos]:
            tokens.insert(0, bos)
        return tokens

    def message_ends(
        self, messages: Sequence[Message], prompt: list[int], *, think: bool, with_last: bool
    ) -> frozenset[int]:
        """The lengths at which `prompt` holds whole messages only.

        No text can become a marker, so all that precedes one is whole. But many templates join
        the system message to the user's with no marker between them.
        """
        ends = {end for end, token in enumerate(prompt, 1) if token in self._vocabulary.special}
        if messages[0].role == "system":
            head = self._before_user(messages[:1], think)
            ends |= {len(head)} if prompt[: len(head)] == head else set()
        if not with_last:
            limit = common_prefix(prompt, self._before_user(messages[:-1], think))
            ends = {end for end in ends if end <= limit}
        return frozenset(ends)

    def _before_user(self, messages: Sequence[Message], think: bool) -> list[int]:
        """The tokens that stand before the user's next words, whatever those are."""
        a, b = (self.prompt([*messages, Message.of("user", text)], think=think) for text in "a0")
        return a[: common_prefix(a, b)]

    def _after_reply(self, messages: Sequence[Message], think: bool) -> str:
        """What the template writes after the last reply.

        The reply is kept from the template, which might trim it or drop its reasoning.
        """
        stand_in = uuid.uuid4().hex
        text = self._render(
            [*messages[:-2], Message.of("assistant", stand_in), messages[-1]], think
        )
        _, found, rest = text.partition(stand_in)
        if not found:
            raise ModelError("The model's chat template leaves out earlier replies.")
        return rest

    def _render(self, messages: Sequence[Message], think: bool) -> str:
        if not self._has_system_role:
            messages = _fold_system(messages)
        try:
            return self._apply(messages, think)
        except (TemplateError, TypeError) as error:
            raise InputError(f"The model's chat template refused the messages: {error}") from error

    def _apply(self, messages: Sequence[Message], think: bool) -> str:
        turns = [{"role": m.role, "content": self._escape(as_text(m))} for m in messages]
        switches = {} if think else {"enable_thinking": False, "thinking": False}
        return self._template.render(messages=turns, add_generation_prompt=True, **switches)

    def _shows_system_message(self) -> bool:
        probe = uuid.uuid4().hex
        try:
            return probe in self._apply(
                [Message.of("system", probe), Message.of("user", "?")], True
            )
        except (TemplateError, TypeError):
            return False

    def _escape(self, content: str) -> str:
        """Hide marker text from the template and the tokenizer; `_encode` brings it back."""
        return self._markers.sub(
            lambda marker: self._fence + marker[0].encode().hex() + self._fence, content
        )

    def _encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(text.split(self._fence)):
            if index % 2:
                tokens += self._vocabulary.spell(bytes.fromhex(part)) or []
            else:
                tokens += self._vocabulary.encode(part)
        return tokens

    def _text(self, tokens: Sequence[int]) -> str:
        return b"".join(self._vocabulary.pieces[t] for t in tokens).decode(errors="replace")

    def _close_thought(self, text: str) -> list[int]:
        for opening, closing in _THOUGHTS.items():
            if text.rfind(opening) > text.rfind(closing):
                return self._vocabulary.encode(f"\n{closing}\n\n")
        return []


def _fold_system(messages: Sequence[Message]) -> list[Message]:
    """Move each system message to the head of the user turn that follows it."""
    folded: list[Message] = []
    waiting: list[Part] = []
    for message in messages:
        if message.role == "assistant":
            folded.append(message)
            continue
        waiting += message.parts
        if message.role == "user":
            folded.append(Message("user", tuple(waiting)))
            waiting = []
    return folded


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
