"""The way into the method: checks what was asked, and sets up its task and plan."""

import asyncio
import math
from dataclasses import replace
from functools import partial
from typing import Any

from draftcast.constraints import Constraint
from draftcast.documents.excerpt import excerpts
from draftcast.engines.protocol import Engine, pair_name
from draftcast.errors import InputError
from draftcast.messages import Message, Messages, Text
from draftcast.method.free import answer_freely
from draftcast.method.plan import make_plan
from draftcast.method.reading import answer_from_documents
from draftcast.method.run import Run
from draftcast.method.sampling import best_of
from draftcast.method.shots import Pool, make_pool
from draftcast.method.solve import solve
from draftcast.method.tool_task import make_task
from draftcast.options import Options
from draftcast.result import Result
from draftcast.similarity import DEFAULT_EMBEDDER, load_embedder

_EXAMPLES_SHARE = 4 / 3  # Characters for each token of the context: about a third of it.
_BEGUN = "Your reply so far:\n{}\n\nGo on from that, and give the whole answer."


async def call(messages: Messages, constraint: Constraint[Any] | None, run: Run) -> Result[Any]:
    await check(run.drafter, run.projector, constraint, run.options)
    if any(excerpts(messages)):
        return await answer_from_documents(messages, constraint, run, _ask)
    return await _ask(messages, constraint, run)


async def _ask(messages: Messages, constraint: Constraint[Any] | None, run: Run) -> Result[Any]:
    options = run.options
    pool = await _pool(constraint, options, run.drafter, run.projector)
    if not constraint:
        shown = (
            await asyncio.to_thread(pool.shown_in, messages, options["embedder"])
            if pool.shots
            else messages
        )
        return await best_of(options["k"], options["select"], partial(answer_freely, shown), run)
    make = partial(make_task, _ending_with_user(messages), constraint, pool, options)
    task = await asyncio.to_thread(make) if pool.shots else make()
    is_rows_own = messages[0].role == "system" and messages[0].text != options["system"]
    if options["save_prefix"] and options["cache_salt"] is None and not is_rows_own:
        run = replace(run, fixed=task.pool.fixed_turns(options["embedder"]))
    return await solve(task, make_plan(task, run), run)


async def check(
    drafter: Engine, projector: Engine, constraint: Constraint[Any] | None, options: Options
) -> None:
    """Refuse, before any draft, what cannot be honoured."""
    profile, name = projector.profile, pair_name(drafter, projector)
    if options["tuned_on"] not in (None, name):
        raise InputError(
            f"The plan was tuned on {options['tuned_on']}, and its confidence means little on "
            f"{name}. Tune again, or delete the plan's `model` line."
        )
    await _pool(constraint, options, drafter, projector)
    if options["embedder"] != DEFAULT_EMBEDDER:
        await asyncio.to_thread(load_embedder, options["embedder"])
    if not constraint:
        if options["draft"] is not None:
            raise InputError("A draft of your own needs an output type to be projected on.")
        return
    if options["stop"]:
        raise InputError("`stop` is for free text: it would cut a valid output short.")
    if options["select"] == "mass" and profile.tax == "never":
        raise InputError(f"`mass` needs the tax, which {profile.engine} cannot give. Use `vote`.")
    if options["on_limit"] == "close" and not profile.can_close:
        raise InputError(f"on_limit='close' needs a local projector, not {profile.engine}.")
    await projector.prepare(constraint)


def _ending_with_user(messages: Messages) -> Messages:
    """The stages read the request in the last turn, so what follows the user's joins it.

    A begun reply is shown, not continued: the rest of a value would be no value.
    """
    at = max(at for at, message in enumerate(messages) if message.role == "user")
    later = [
        Text(_BEGUN.format(message.text) if message.role == "assistant" else message.text)
        for message in messages[at + 1 :]
    ]
    return (*messages[:at], Message("user", (*messages[at].parts, *later)))


async def _pool(constraint: Constraint[Any] | None, options: Options, *engines: Engine) -> Pool:
    if not (examples := options["examples"]):
        return Pool()
    room = _EXAMPLES_SHARE * min(engine.profile.context or math.inf for engine in engines)
    context = options["validation_context"]
    return await asyncio.to_thread(make_pool, examples, constraint, context, room)
