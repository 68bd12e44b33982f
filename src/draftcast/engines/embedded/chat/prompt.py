"""The prompt of each stage: thinking on or off, and going on from a reply's own tokens."""

import uuid
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from draftcast.engines.embedded.cache import common_prefix
from draftcast.engines.embedded.chat.families import family_of
from draftcast.engines.embedded.chat.roles import Roles
from draftcast.engines.embedded.chat.settings import Settings
from draftcast.engines.embedded.chat.template import Template
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.errors import InputError, ModelError
from draftcast.messages import Message
from draftcast.tools.prompted import as_text
from draftcast.values.replies import THOUGHTS

_OPENING_TOKENS = 16  # At most, even if spelt byte by byte.
_DEFAULTS = Settings()


@dataclass(frozen=True)
class Transcript:
    """A prompt and the reply to it, as the model saw them."""

    chat: "Chat"
    tokens: Sequence[int]
    reply: str


class Chat:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._template = Template(vocabulary)
        self._family = family_of(vocabulary.template)
        self._roles = Roles.of(self._template, alternates=self._family.alternates)
        firsts = {vocabulary.encode(opening)[0]: opening for opening in THOUGHTS}
        self._openings = {t: opening for t, opening in firsts.items() if t in vocabulary.special}
        self._habit = self._find_habit()

    def prompt(
        self,
        messages: Sequence[Message],
        *,
        think: bool,
        settings: Settings = _DEFAULTS,
        begun: str = "",
    ) -> list[int]:
        """Tokens after which the model writes its reply, or the rest of it."""
        variables = settings.variables(self._family, think=think)
        earlier = messages[-2].state if len(messages) > 2 else None
        if isinstance(earlier, Transcript) and earlier.chat is self:
            head = [*earlier.tokens, *self._vocabulary.encode(_closing(earlier.reply))]
            text = self._after_reply(messages, variables)
        else:
            head = []
            text = self._render(messages, variables)
        if think:
            text += "" if _opened(text) else self._habit
        else:
            # A model that has thought once would again, whatever the template's switch does.
            thought = next((self._openings[t] for t in head if t in self._openings), self._habit)
            text += self._family.header or _no_thought(text, thought)
        tokens = head + self._template.encode(text + self._template.escape(begun))
        bos = self._vocabulary.bos
        if self._vocabulary.adds_bos and bos is not None and tokens[:1] != [bos]:
            tokens.insert(0, bos)
        return tokens

    def opening(self, prompt: Sequence[int]) -> bytes:
        """The end of the prompt, if that opens a thought."""
        tail = self._vocabulary.text(prompt[-_OPENING_TOKENS:])
        opening = _opened(tail)
        return tail[tail.rindex(opening.strip()) :].encode() if opening else b""

    def message_ends(
        self,
        messages: Sequence[Message],
        prompt: list[int],
        *,
        think: bool,
        settings: Settings,
        with_last: bool,
    ) -> frozenset[int]:
        """The lengths at which `prompt` holds whole messages only.

        No text can become a marker, so all that precedes one is whole. But many templates join
        the system message to the user's with no marker between them.
        """
        ends = {end for end, token in enumerate(prompt, 1) if token in self._vocabulary.special}
        if messages[0].role == "system":
            head = self.before_user(messages[:1], think, settings)
            ends |= {len(head)} if prompt[: len(head)] == head else set()
        if not with_last:
            limit = common_prefix(prompt, self.before_user(messages[:-1], think, settings))
            ends = {end for end in ends if end <= limit}
        return frozenset(ends)

    def part_ends(self, messages: Sequence[Message], prompt: list[int]) -> list[int]:
        """Where in `prompt` the parts end of the first message and of the last two.

        Each length is one token short, since that token may merge with what another prompt adds.
        """
        pieces = [self._vocabulary.pieces[token] for token in prompt]
        data, offsets = b"".join(pieces), list(accumulate(map(len, pieces)))
        ends, at = [], 0
        for index, message in enumerate(messages):
            for text in (part.text.strip().encode() for part in message.parts):
                if text and (start := data.find(text, at)) >= 0:
                    at = start + len(text)
                    ends += [bisect_left(offsets, at)] if not 0 < index < len(messages) - 2 else []
        return ends

    def before_user(
        self, messages: Sequence[Message], think: bool, settings: Settings
    ) -> list[int]:
        """The tokens that stand before the user's next words, whatever those are."""
        a, b = (
            self.prompt([*messages, Message.of("user", text)], think=think, settings=settings)
            for text in "a0"
        )
        return a[: common_prefix(a, b)]

    def _after_reply(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """What the template writes after the last reply.

        The reply is kept from the template, which might trim it or drop its reasoning.
        """
        stand_in = uuid.uuid4().hex
        text = self._render(
            [*messages[:-2], Message.of("assistant", stand_in), messages[-1]], variables
        )
        _, found, rest = text.partition(stand_in)
        if not found:
            raise ModelError("The model's chat template leaves out earlier replies.")
        return rest

    def _render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        turns = [{"role": m.role, "content": as_text(m)} for m in self._roles.arrange(messages)]
        return self._template.render(turns, variables)

    def _find_habit(self) -> str:
        """The opening of a thought, if the template has no switch but tells the model to think.

        Mistral's do so in a default system message, which any other replaces.
        """
        try:
            text = self._render(
                [Message.of("user", "?")], _DEFAULTS.variables(self._family, think=False)
            )
        except InputError:
            return ""
        instruction = text.rpartition("?")[0]
        return next((opening for opening in THOUGHTS if opening.strip() in instruction), "")


def _opened(prompt: str) -> str:
    return next((opening for opening in THOUGHTS if prompt.rstrip().endswith(opening.strip())), "")


def _no_thought(prompt: str, thought: str) -> str:
    """What puts the model past its thought, given the opening that it is known to write."""
    if opening := _opened(prompt):
        return THOUGHTS[opening]
    if not thought or prompt.rstrip().endswith(THOUGHTS[thought].strip()):
        return ""
    return thought + THOUGHTS[thought]


def _closing(reply: str) -> str:
    """For a reply that was cut off in a thought."""
    for opening, closing in THOUGHTS.items():
        if reply.rfind(opening.strip()) > reply.rfind(closing.strip()):
            return closing
    return ""
