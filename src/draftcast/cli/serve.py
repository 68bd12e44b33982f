"""`draftcast serve`."""

import asyncio
import os
import signal
import socket
from typing import Annotated

from typer import Option

from draftcast.cli.flags import ModelFlags, PlanFlags, with_flag_groups
from draftcast.cli.terminal import note
from draftcast.errors import InputError
from draftcast.generator import Generator
from draftcast.server.limits import Limits

KEY_VARIABLE = "DRAFTCAST_SERVER_KEY"
_LIMITS = Limits()


@with_flag_groups
def serve(
    host: Annotated[
        str, Option(help=f"Any but loopback needs a key in {KEY_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A Host header to accept on loopback, from a proxy."),
    ] = None,
    *,
    models: ModelFlags,
    options: PlanFlags,
    max_body: Annotated[int, Option(min=1, help="Bytes in a request.")] = _LIMITS.body_bytes,
    max_k: Annotated[int, Option(min=1, help="The most for n times k.")] = _LIMITS.candidates,
    max_budget: Annotated[int, Option(min=1, help="The most for a token budget.")] = _LIMITS.tokens,
    max_queue: Annotated[int, Option(min=1, help="Requests running or waiting.")] = _LIMITS.queue,
    max_stored: Annotated[
        int, Option(min=0, help="Characters of replies kept for clients that refer to them.")
    ] = _LIMITS.stored,
    grace: Annotated[
        int, Option(min=0, max=86_400, help="Seconds for requests to finish, after SIGTERM.")
    ] = _LIMITS.grace,
    share_cache: Annotated[
        bool,
        Option("--share-cache", help="Clients trust one another: reuse any cached prefix."),
    ] = False,
) -> None:
    """Serve OpenAI's and Anthropic's APIs. The method's options are the defaults for requests."""
    from draftcast.server.app import create_app
    from draftcast.server.guard import is_loopback
    from draftcast.server.stopping import Server

    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise InputError(f"Serving on {host!r} needs an API key. Put one in {KEY_VARIABLE}.")
    bounded = [
        ("-k", options["k"], "--max-k", max_k),
        ("--max-tokens", options["max_tokens"], "--max-budget", max_budget),
        ("--draft-tokens", options["draft_tokens"], "--max-budget", max_budget),
    ]
    if past := [f"{a} is {n}, but {b} is {most}." for a, n, b, most in bounded if n > most]:
        raise InputError(" ".join([*past, "Lower the default, or raise the limit."]))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
        ) from error
    hosts = [name.lower() for name in allow_host or []] if is_loopback(host) else None
    with listener, Generator(**models) as generator:
        asyncio.run(generator.acheck(None, tuned_on=options["tuned_on"]))
        limits = Limits(max_body, max_k, max_budget, max_queue, grace, share_cache, max_stored)
        app = create_app(generator, options, limits, api_key=key, hosts=hosts)
        server = Server(app, grace)
        # uvicorn drains and then raises the signal again, which would skip closing the models.
        signal.signal(signal.SIGTERM, server.handle_exit)
        address = f"[{host}]" if ":" in host else host
        note(
            f"Serving {generator.drafter.profile.model} at http://{address}:{listener.getsockname()[1]}/v1"
        )
        server.run([listener])
