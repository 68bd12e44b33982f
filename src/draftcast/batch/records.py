"""One row's outcome. A row's fault is recorded; the engine's stops the job."""

from draftcast.batch.ledger import Record
from draftcast.batch.source import Source
from draftcast.constraints import Choice
from draftcast.errors import EngineError, InputError, ModelError, OutputError
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.rows import Row


async def outcome(
    generator: Generator, source: Source, row: Row, output_type: object, options: Options
) -> Record:
    async def attempt() -> Record:
        try:
            request, own = source.request(row), options.copy()
            if (max_tokens := request.fields().get("max_tokens")) is not None:
                own["max_tokens"] = max_tokens
            result = await generator.agenerate(
                request.prompt(), request.output_type(output_type), **own
            )
        except OutputError as error:
            return {"error": str(error), "text": error.text, "draft": error.draft}
        except ModelError:
            raise
        except InputError as error:
            return {"error": str(error)}
        return result.to_dict()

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


async def _probe(generator: Generator) -> None:
    """Raises if either engine is dead."""
    try:
        await generator.agenerate(
            "Say yes.", Choice("yes"), method="dccd", draft_tokens=1, max_tokens=32
        )
    except OutputError as error:
        raise EngineError(f"The engine gives no valid output at all: {error}") from error
