"""Finds out which host this is, and which model to ask it for."""

import re
from contextlib import suppress
from typing import Any

from draftcast.engines.remote.connection import Connection
from draftcast.engines.remote.host import Host
from draftcast.engines.remote.hosts import APIS, DRAFTCAST, HOSTS, OPENAI
from draftcast.errors import InputError, ModelError

_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)$")


def host_at(url: str) -> Host | None:
    found = (host for host in APIS if host.address and re.search(host.address, f"{url}/", re.I))
    return next(found, None)


async def discover(
    connection: Connection, engine: str | None, model: str | None
) -> tuple[Host, str, int | None]:
    """The host, the model's name, and its number of parameters if the server gives that."""
    host = host_at(connection.url) if engine in (None, OPENAI.name) else HOSTS[engine]
    connection.key_header = host.key_header if host else None
    if not model and (deployment := _DEPLOYMENT.search(connection.url)):
        model = deployment[1]
    served: dict[str, Any] = {}
    try:
        listing = await connection.get(f"{connection.api}/models")
        entries = listing if isinstance(listing, list) else listing["data"]
        served = {str(entry["id"]): entry for entry in entries or []}
    except (InputError, LookupError, TypeError) as error:
        if not model:  # With a name, no list is needed: not every hosted API or key gives one.
            cause = error if isinstance(error, InputError) else "Is the URL right?"
            raise ModelError(f"{connection.url} lists no models. {cause}") from None
    host = host or await _recognise(connection, served, is_api=engine is not None)
    names = ", ".join(list(served)[:20]) or "none"
    if not model:
        if len(served) != 1:
            raise ModelError(f"Name the model. {connection.url} serves: {names}.")
        (model,) = served
    elif served and not {model, f"{model}:latest"} & served.keys():
        if host.name == "llama-server" and len(served) == 1:  # It answers to any name.
            (model,) = served
        elif host.lists_all_models:
            raise ModelError(f"{connection.url} does not serve {model!r}. It serves: {names}.")
    entry = served.get(model, {})
    # The name may be an alias, which tells nothing of the model.
    origin = await _family(connection, model) if host.api == "ollama" else entry.get("root") or ""
    return host.serving(f"{model} {origin}"), model, (entry.get("meta") or {}).get("n_params")


async def _recognise(connection: Connection, served: dict[str, Any], is_api: bool) -> Host:
    """`is_api` is the caller's wish for the OpenAI routes, whatever else the server has."""
    owners = [entry.get("owned_by") for entry in served.values()]
    for host in (DRAFTCAST, *(APIS if is_api else HOSTS.values())):
        if host.owner and host.owner in owners:
            return host
    with suppress(InputError, TypeError):
        if not is_api and "version" in await connection.get("/api/version"):
            return HOSTS["ollama"]
    return OPENAI


async def _family(connection: Connection, model: str) -> str:
    with suppress(InputError, LookupError, TypeError):
        for entry in (await connection.get("/api/tags"))["models"]:
            if entry["name"] in (model, f"{model}:latest"):
                return str(entry["details"]["family"])
    return ""
