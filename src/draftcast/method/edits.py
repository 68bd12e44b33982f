"""Changes values in an output's text, and keeps its tokens in step."""

import math
from collections.abc import Mapping, Sequence

from draftcast.constraints import Scanner
from draftcast.constraints.scanner import Path
from draftcast.engines.protocol import Token

# The greatest chance that a value can have which the projection did not write.
_EDITED = math.log(0.5)


def edited(tokens: Sequence[Token], edits: Mapping[Path, str | None], is_json: bool) -> list[Token]:
    """Each value replaced by new text, or for None left out with its key. The tax stays."""
    result, data = list(tokens), b"".join(token.data for token in tokens)
    if () in edits or not is_json:
        return _spliced(result, 0, len(data), (edits[()] or "").encode())
    scanner = Scanner(data)
    outermost = {path for path in edits if not any(path[:at] in edits for at in range(len(path)))}
    spans = [span for span in scanner.spans + scanner.containers if span.path in outermost]
    for span in sorted(spans, key=lambda span: -span.start):
        start, end, text = span.start, span.end or len(data), edits[span.path]
        if text is None:
            start, rest = span.lead, data[end:].lstrip()
            if data[start : start + 1] != b"," and rest.startswith(b","):
                end = len(data) - len(rest[1:].lstrip(b" "))
        new = (text or "").encode()
        result, data = _spliced(result, start, end, new), data[:start] + new + data[end:]
    return result


def _spliced(tokens: list[Token], start: int, end: int, new: bytes) -> list[Token]:
    """The tokens that the change touches become one."""
    offset, touched, first = 0, [], 0
    for index, token in enumerate(tokens):
        if offset < end and offset + len(token.data) > start:
            touched.append(index)
            first = first if len(touched) > 1 else offset
        offset += len(token.data)
    old = [tokens[index] for index in touched]
    data = b"".join(token.data for token in old)
    data = data[: start - first] + new + data[end - first :]
    masses = [token.log_mass for token in old if token.log_mass is not None]
    log_mass = sum(masses) if masses else None
    chances = [t.logprob - (t.log_mass or 0.0) for t in old if t.logprob is not None]
    logprob = min(_EDITED, *chances) + (log_mass or 0.0) if chances else None
    weighed = [token.labels for token in old if token.labels]
    labels = weighed[0] if len(weighed) == 1 else None
    merged = [Token(data, logprob, log_mass, data, labels=labels)] * bool(data)
    return (
        [*tokens[: touched[0]], *merged, *tokens[touched[-1] + 1 :]] if touched else merged + tokens
    )
