"""Puts a streamed reply together as tokens."""

import re
from collections import deque
from dataclasses import replace

from draftcast.engines.protocol import Drafting, Finish, Prefill, Request, Token
from draftcast.engines.remote.body import begun
from draftcast.engines.remote.chunks import Delta, Step
from draftcast.engines.remote.formats import Format, find_output
from draftcast.engines.remote.markers import has_markers, spaced, unspaced
from draftcast.errors import EngineError, RefusalError

# Servers' JSON grammars allow any run of blanks, and a lost model stays in one.
_BLANK_RUN = 256
_JSON_START = re.compile(rb'\s*[-{["\dtfn]')


class StreamedReply:
    """The text is the truth. Log-probabilities are fitted to it, as servers hold back, merge and
    strip pieces of one and not of the other.
    """

    def __init__(self, request: Request, form: Format | None, may_echo: bool) -> None:
        self.request = request
        self._form = form
        self._unplaced: deque[Step] = deque()
        self._finish: str | None = None
        self._refusal = ""
        self._is_thinking = False
        self._echo, self._maybe_echo = spaced(begun(request)) if may_echo else "", ""
        texts = begun(request), *(message.text for message in request.messages)
        self._was_spaced = any(map(has_markers, texts))
        self.text = bytearray()
        self.tokens: list[Token] = []
        self.steps: list[int] = []  # For each token here, how many of the server's it stands for.
        self.thought_steps = 0  # The server's tokens before the first of these.
        self.token_ids: list[int] = []
        self.prefill: Prefill | None = None
        self.written: int | None = None

    def add(self, delta: Delta) -> None:
        self._finish = delta.finish or self._finish
        self._refusal += delta.refusal
        if delta.prefill:
            # A server may ignore the salt, and its count would then tell of others' prompts.
            is_trusted = self.request.salt is None
            self.prefill = delta.prefill if is_trusted else Prefill(delta.prefill.prompt_tokens, 0)
        self.written = delta.written or self.written
        self.token_ids += delta.token_ids
        self._unplaced += delta.steps
        self._is_thinking |= bool(delta.thought)
        text, is_draft = self._after_echo(delta.text), isinstance(self.request.stage, Drafting)
        if text and self._is_thinking:
            self._is_thinking = False
            if is_draft:
                text = f"\n\n{text}"
            elif not self.text:
                self._skip_thought(text.encode(errors="replace"))
        text = delta.thought + text if is_draft else text
        if self._was_spaced:
            text = unspaced(self.text[-1:].decode(errors="ignore"), text)
        data = text.encode(errors="replace")
        while data:
            piece = self._unplaced[0].data if self._unplaced else b""
            if piece and data.startswith(piece):
                self._token(piece, 1)
                data = data[len(piece) :]
            else:
                self._token(data, len(self._unplaced))
                break

    def _after_echo(self, text: str) -> str:
        if not self._echo:
            return text
        self._maybe_echo += text
        if self._echo[:-1].startswith(self._maybe_echo) and not self._finish:
            return ""
        echo, self._echo = self._echo, ""
        return self._maybe_echo.removeprefix(echo)

    def _skip_thought(self, first: bytes) -> None:
        """Some servers give log-probabilities for a thought and its markers too."""
        sampled = b"".join(step.data for step in self._unplaced)
        before = sampled.rfind(first) if first in sampled else len(sampled)
        while self._unplaced and (before := before - len(self._unplaced[0].data)) >= 0:
            self._unplaced.popleft()
            self.thought_steps += 1

    def _token(self, data: bytes, count: int) -> None:
        steps = [self._unplaced.popleft() for _ in range(count)]
        self.text += data
        self.steps.append(count)
        logprob = sum(step.logprob for step in steps) if steps else None
        alternatives = steps[0].alternatives[: self.request.alternatives] if count == 1 else ()
        self.tokens.append(
            Token(data, logprob, is_set_apart=self._is_thinking, alternatives=alternatives)
        )

    @property
    def is_bare(self) -> bool:
        """Whether the tokens so far are the output's own, with nothing around them."""
        form = self._form
        if not form or not form.schema:
            return True
        return not (form.is_wrapped or form.is_quoted) and bool(_JSON_START.match(self.text))

    @property
    def is_stuck(self) -> bool:
        tail = self.text[-_BLANK_RUN:]
        return bool(self._form) and len(tail) == _BLANK_RUN and tail.isspace()

    @property
    def is_overlong(self) -> bool:
        """Room that was left for reasoning is not for the text. Its pieces are a token or more."""
        return len(self.tokens) > self.request.max_tokens and not self._finish

    @property
    def is_all_thought(self) -> bool:
        return self._finish == "length" and not self.text

    def end(self) -> Finish:
        """Adds the end token, if the model wrote one."""
        reason, text = self._finish or "", self.text.decode()
        if self._refusal:
            raise RefusalError(f"The model refused: {self._refusal}", text=text)
        if reason.startswith(("content_filter", "refusal")):
            raise RefusalError(f"The host stopped the reply, and says: {reason}.", text=text)
        if self.is_stuck or reason == "repetition":
            return "loop"
        if reason in ("length", "model_length") or self.is_overlong:
            is_short = reason and self.written and self.written < self.request.max_tokens
            return "context" if is_short else "length"
        if not reason:
            raise EngineError("The server's reply broke off before its end.")
        if reason not in ("stop", "eos"):
            raise EngineError(f"The server stopped its reply: {reason}.")
        if not text and self.request.constraint and self.request.constraint.is_json:
            raise EngineError("The server's reply was empty.")
        self._token(b"", len(self._unplaced))
        return "stop"

    def output(self) -> list[Token]:
        """The tokens, less what is around the output."""
        if self.is_bare or not self._form:
            return self.tokens
        output, start = find_output(bytes(self.text), self._form)
        ending = [token for token in self.tokens[-1:] if not token.data]
        if start is None:
            known = [token.logprob for token in self.tokens if token.logprob is not None]
            return [Token(output, min(known, default=None)), *ending]
        tokens, end = [], start + len(output)
        for token in self.tokens:
            if data := token.data[max(0, start) : max(0, end)]:
                tokens.append(replace(token, data=data))
            start, end = start - len(token.data), end - len(token.data)
        return tokens + ending
