"""Puts the shares' findings together as one valid value."""

from collections.abc import Sequence
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import Object
from draftcast.engines.protocol import Token
from draftcast.errors import OutputError
from draftcast.files import dump_json
from draftcast.method.confidence import doubtful
from draftcast.method.reading.finding import Finding
from draftcast.method.run import Run
from draftcast.record import Candidate
from draftcast.result import Result


def assembled(findings: Sequence[Finding], constraint: Constraint[Any], run: Run) -> Result[Any]:
    results = [result for finding in findings for result in finding.results]
    text = dump_json(_joined([finding.data for finding in findings], constraint, ()))
    draft = "\n\n".join(result.draft for result in results if result.draft) or None
    try:
        value = constraint.parse(text, run.options["validation_context"])
    except InvalidValueError as error:
        message = f"What the documents give is no valid output: {error}"
        raise OutputError(message, text=text, draft=draft) from None
    taxes = [result.tax for result in results if result.tax is not None]
    fields = [one for finding in findings for one in finding.fields]
    shared: dict[str, Any] = {
        "value": value,
        "text": text,
        "draft": draft,
        "tax": sum(taxes) if len(taxes) == len(results) else None,
        "truncated": any(result.truncated for result in results),
        "draft_truncated": any(result.draft_truncated for result in results),
        "interventions": (
            *(done for result in results for done in result.interventions),
            *(done for finding in findings for done in finding.interventions),
        ),
        "review": doubtful(fields, run.options["review_below"]),
        "fields": tuple(fields),
        "tokens": (Token(text.encode()), Token(b"")),
        "is_json": True,
    }
    return Result(**shared, candidates=(Candidate(**shared),))


def _joined(parts: list[Any], constraint: Constraint[Any], path: Path) -> Any:
    """With its keys in the schema's order."""
    if len(parts) == 1:
        return parts[0]
    keys = [key for shape in constraint.place(path).shapes_of(Object) for key in shape.properties]
    members = {key: [p[key] for p in parts if isinstance(p, dict) and key in p] for key in keys}
    return {key: _joined(own, constraint, (*path, key)) for key, own in members.items() if own}
