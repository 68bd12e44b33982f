"""The decoding loop of one request."""

from collections.abc import Callable

import numpy as np

from draftcast.constraints import Mask
from draftcast.engines.embedded.decoding.closing import close
from draftcast.engines.embedded.decoding.loops import find_loop
from draftcast.engines.embedded.decoding.mending import Mender
from draftcast.engines.embedded.decoding.speculation import Speculator
from draftcast.engines.embedded.decoding.weighing import Weigher
from draftcast.engines.embedded.decoding.writer import OutOfRoomError, Steps, Writer
from draftcast.engines.embedded.passes import Guess
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.engines.protocol import Finish, Projecting, Request, Rewind, Token
from draftcast.errors import DraftcastError


class Decoder:
    def __init__(
        self,
        request: Request,
        vocabulary: Vocabulary,
        mask: Mask | None,
        room: int,
        deliver: Callable[[Token | Rewind], None],
    ) -> None:
        is_json = bool(request.constraint and request.constraint.is_json)
        self.writer = Writer(vocabulary, mask, is_json, room, request.alternatives)
        self.limit = min(request.max_tokens, room)
        self.finish: Finish = "stop"
        self._request = request
        self._deliver = deliver
        conversation = "\n".join(message.text for message in request.messages)
        stage = self._projecting = request.stage if isinstance(request.stage, Projecting) else None
        self._mender, self._weigher = None, None
        if stage and stage.mend:
            is_greedy = not request.sampling.temperature
            self._mender = Mender(self.writer, stage, self.limit, conversation, is_greedy)
        if stage and stage.constraint.has_labels:
            self._weigher = Weigher(self.writer, stage)
        self._random = np.random.default_rng(request.sampling.seed)
        self._speculator = Speculator(self.writer, conversation)
        self._is_plain_step = False  # Mending and closing write what no source predicts.

    def propose(self) -> list[Guess]:
        if not self._is_plain_step:
            return []
        try:
            return self._speculator.propose()[: self.limit - len(self.writer.ids)]
        except DraftcastError:
            # Raised here, it would fail every job of the pass. The mask raises it at its next step.
            return []

    def run(self) -> Steps[None]:
        stage, writer = self._projecting, self.writer
        try:
            useful = yield from self._decode()
        except OutOfRoomError:
            self._is_plain_step = False
            self.finish, useful = "context", self.limit
        if self.finish != "stop":
            writer.rewind(self.limit)
            if stage and stage.close_at_limit:
                yield from close(writer, stage.constraint, useful, self.limit)
        writer.publish(self._deliver)

    def _decode(self) -> Steps[int]:
        """Returns how many of the tokens are worth keeping."""
        request, writer = self._request, self.writer
        while not writer.done:
            self._is_plain_step = True
            step = yield from writer.look()
            self._is_plain_step = False
            if not (self._mender and (yield from self._mender.before(step))):
                token = step.choose(request.sampling, self._random, writer.ids)
                writer.put(step, token, is_drawn=True)
            if self._mender:
                yield from self._mender.after()
            if self._weigher:
                yield from self._weigher.after(self._mender.choose if self._mender else None)
            if len(writer.ids) > self.limit:
                self.finish = "length" if self.limit == request.max_tokens else "context"
                return self.limit
            writer.publish(self._deliver)
            if not writer.done and (start := find_loop(writer.ids, writer.mask, self.limit)):
                self.finish = "loop"
                return start
        return len(writer.ids)
