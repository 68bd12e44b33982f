"""The shapes of /v1/completions. A prompt is one message of the user's."""

from itertools import accumulate
from typing import Annotated

from pydantic import Field

from draftcast.server.answers import Answer, Piece
from draftcast.server.choices import ChoicesRequest, ChoicesWire, reasoning
from draftcast.server.fields import Alternatives, AnyEffort, Items, Json, only
from draftcast.server.work import Work


class CompletionRequest(ChoicesRequest):
    prompt: str | Annotated[Items[str], Field(min_length=1)]
    logprobs: Alternatives | None = None
    reasoning_effort: AnyEffort | None = None
    best_of: Annotated[int | None, only(1)] = None
    echo: Annotated[bool | None, only(False)] = None
    suffix: Annotated[str | None, only("")] = None

    def work(self) -> Work:
        return Work(
            self,
            [[text] for text in ([self.prompt] if isinstance(self.prompt, str) else self.prompt)],
            self.response_type(self.response_format and self.response_format.output_type()),
            self.options(max_tokens=self.max_tokens, reasoning_effort=self.reasoning_effort),
            self.n or 1,
            self.stops,
            self.logprobs,
        )


class CompletionWire(ChoicesWire):
    prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def _said(self, answer: Answer) -> Json:
        return {"text": answer.content or "", **reasoning(answer.draft)}

    def _added(self, piece: Piece | None) -> Json:
        if piece and piece.part == "content":
            return {"text": piece.text}
        return {"text": "", **reasoning(piece.text if piece else None)}

    def _logprobs(self, entries: list[Json]) -> Json:
        tokens = [entry["token"] for entry in entries]
        return {
            "tokens": tokens,
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {other["token"]: other["logprob"] for other in entry["top_logprobs"]}
                for entry in entries
            ],
            "text_offset": list(accumulate(map(len, tokens), initial=0))[:-1],
        }
