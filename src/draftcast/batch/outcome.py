"""One row's outcome. A row's fault is recorded; the engine's stops the job."""

from typing import Any

from draftcast.batch.ledger import Record
from draftcast.constraints import Choice
from draftcast.errors import EngineError, InputError, ModelError, OutputError, TruncatedError
from draftcast.files import exact_number
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.rows import Row


async def outcome(generator: Generator, row: Row, output_type: object, options: Options) -> Record:
    async def attempt() -> Record:
        try:
            own: dict[str, Any] = {**options, **row.options()}
            result = await generator.agenerate(row.prompt(), row.output_type(output_type), **own)
            record = result.to_dict(exact_number)
        except OutputError as error:
            read = {"read": error.read} if error.read else {}
            return {"error": str(error), "text": error.text, "draft": error.draft, **read}
        except (EngineError, ModelError):
            raise
        except InputError as error:
            return {"error": str(error)}
        except Exception as error:  # The user's validator may raise anything.
            return {"error": f"{type(error).__name__}: {error}"}
        return record | warning(record)

    try:
        return await attempt()
    except EngineError:
        await _probe(generator)
    try:
        return await attempt()
    except EngineError as error:
        await _probe(generator)
        # The engine fails on this row alone. Stopping here would block the job for ever.
        return {"error": str(error)}


def warning(record: Record) -> Record:
    if not record.get("truncated"):
        return {}
    return {"warning": "The output was cut off. A larger --max-tokens runs this row again."}


async def _probe(generator: Generator) -> None:
    """Raises if either engine is dead."""
    try:
        await generator.agenerate(
            "Say yes.", Choice("yes"), method="dccd", draft_tokens=1, max_tokens=32
        )
    except TruncatedError:
        return  # It is writing. A model that must reason first needs more than so small a budget.
    except OutputError as error:
        raise EngineError(f"The engine gives no valid output at all: {error}") from error
