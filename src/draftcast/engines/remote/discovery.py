"""Finds out what kind of server this is, and which model to ask it for."""

from contextlib import suppress
from typing import Any

from draftcast.engines.remote.connection import Connection
from draftcast.engines.remote.dialects import DIALECTS, Draftcast, OpenAI
from draftcast.errors import InputError, ModelError

_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama-server"}


async def discover(
    connection: Connection, engine: str | None, model: str | None
) -> tuple[OpenAI, str, int | None]:
    """The dialect, the model's name, and its number of parameters if the server gives that."""
    served: dict[str, Any] = {}
    try:
        listing = await connection.get(f"{connection.api}/models")
        served = {str(entry["id"]): entry for entry in listing["data"] or []}
    except (InputError, LookupError, TypeError) as error:
        if not model:  # With a name, no list is needed: not every hosted API or key gives one.
            cause = error if isinstance(error, InputError) else "Is the URL right?"
            raise ModelError(f"{connection.url} lists no models. {cause}") from None
    engine = engine or await _recognise(connection, served)
    names = ", ".join(list(served)[:20]) or "none"
    if not model:
        if len(served) != 1:
            raise ModelError(f"Name the model. {connection.url} serves: {names}.")
        (model,) = served
    elif served and not {model, f"{model}:latest"} & served.keys():
        if engine == "llama-server" and len(served) == 1:  # It answers to any name.
            (model,) = served
        elif engine != "openai":
            raise ModelError(f"{connection.url} does not serve {model!r}. It serves: {names}.")
    entry = served.get(model, {})
    is_ours = engine == "openai" and entry.get("owned_by") == "draftcast"
    dialect = Draftcast() if is_ours else DIALECTS[engine]
    return dialect, model, (entry.get("meta") or {}).get("n_params")


async def _recognise(connection: Connection, served: dict[str, Any]) -> str:
    for entry in served.values():
        if engine := _OWNERS.get(entry.get("owned_by")):
            return engine
    with suppress(InputError, TypeError):
        if "version" in await connection.get("/api/version"):
            return "ollama"
    return "openai"
