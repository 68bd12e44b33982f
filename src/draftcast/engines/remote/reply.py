"""Puts a streamed reply together as tokens."""

from collections import deque
from collections.abc import Iterator

from draftcast.engines.protocol import Drafting, Finish, Prefill, Request, Token
from draftcast.engines.remote.dialects import Body, Delta
from draftcast.engines.remote.markers import has_markers, spaced, unspaced
from draftcast.errors import EngineError

# Servers' JSON grammars allow any run of blanks, and a lost model stays in one.
_BLANK_RUN = 256


class StreamedReply:
    """The text is the truth. Log-probabilities are fitted to it, as servers hold back, merge and
    strip pieces of one and not of the other.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._unplaced: deque[Body] = deque()
        self._finish: str | None = None
        self._is_thinking = False
        self._was_spaced = any(has_markers(message.text) for message in request.messages)
        self.text = bytearray()
        self.tokens: list[Token] = []
        self.steps: list[int] = []  # For each token here, how many of the server's it stands for.
        self.token_ids: list[int] = []
        self.prefill: Prefill | None = None
        self.written: int | None = None

    def add(self, delta: Delta) -> Iterator[Token]:
        self._finish = delta.finish or self._finish
        if delta.prefill:
            # A server may ignore the salt, and its count would then tell of others' prompts.
            is_trusted = self._request.salt is None
            self.prefill = delta.prefill if is_trusted else Prefill(delta.prefill.prompt_tokens, 0)
        self.written = delta.written or self.written
        self.token_ids += delta.token_ids
        self._unplaced += delta.logprobs
        text = delta.text
        if isinstance(self._request.stage, Drafting):
            if not self.text:  # Some releases of llama-server send the beginning again.
                text = text.removeprefix(
                    spaced(b"".join(self._request.stage.begun).decode(errors="replace"))
                )
            self._is_thinking |= bool(delta.thought)
            if text and self._is_thinking:
                text, self._is_thinking = f"\n\n{text}", False
            text = delta.thought + text
        if self._was_spaced:
            text = unspaced(self.text[-1:].decode(errors="ignore"), text)
        data = text.encode(errors="replace")
        while data:
            piece = bytes(self._unplaced[0].get("bytes") or b"") if self._unplaced else b""
            if piece and data.startswith(piece):
                yield self._token(piece, 1)
                data = data[len(piece) :]
            else:
                yield self._token(data, len(self._unplaced))
                break

    def _token(self, data: bytes, steps: int) -> Token:
        logprobs = [self._unplaced.popleft()["logprob"] for _ in range(steps)]
        self.text += data
        self.steps.append(steps)
        self.tokens.append(
            Token(data, sum(logprobs) if logprobs else None, is_set_apart=self._is_thinking)
        )
        return self.tokens[-1]

    @property
    def is_stuck(self) -> bool:
        tail = self.text[-_BLANK_RUN:]
        return bool(self._request.constraint) and len(tail) == _BLANK_RUN and tail.isspace()

    def finish(self) -> Finish:
        if self.is_stuck or self._finish == "repetition":
            return "loop"
        if self._finish == "length":
            is_short = self.written is not None and self.written < self._request.max_tokens
            return "context" if is_short else "length"
        if self._finish is None:
            raise EngineError("The server's reply broke off before its end.")
        if self._finish not in ("stop", "eos"):
            raise EngineError(f"The server stopped its reply: {self._finish}.")
        if not self.text and self._request.constraint and self._request.constraint.is_json:
            raise EngineError("The server's reply was empty.")
        return "stop"

    def end_token(self) -> Token:
        return self._token(b"", len(self._unplaced))
