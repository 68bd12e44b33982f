"""All that must stay the same for a folder's records to be compared."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from draftcast.constraints import Constraint, compile_constraint
from draftcast.declaring import declarations
from draftcast.engines.protocol import Engine
from draftcast.errors import InputError
from draftcast.evals.own import OWN, judged_literally
from draftcast.evals.problem import Problem
from draftcast.evals.replay import run_name
from draftcast.evals.store import Store
from draftcast.options import Options
from draftcast.prompts import Prompts

FORMAT_VERSION = 2


def as_begun(store: Store, task: str, problems: Sequence[Problem]) -> Sequence[Problem]:
    """A run keeps the form that its task had, so that its records stay comparable."""
    stored = store.read_setup() or {}
    if task == OWN and stored.get("version") == 1:
        return list(map(judged_literally, problems))
    earlier = [problem.earlier for problem in problems if problem.earlier]
    is_older = earlier and stored.get("data") == _digest(earlier)
    return earlier if is_older else problems


def settle_setup(store: Store, task: str, problems: Sequence[Problem], options: Options) -> Options:
    """Refuse to mix set-ups. A run keeps the prompts that it began with, whatever ours now are."""
    compared = {
        name: declared.option.default
        for name, declared in declarations(Options).items()
        if declared.option.scope == "shared" and declared.option.changes_answers
    }
    setup: dict[str, Any] = {"version": FORMAT_VERSION, "task": task, "data": _digest(problems)}
    setup |= {name: value for name, value in options.items() if name in compared}
    is_default = options["prompts"] == Prompts()
    setup["prompts"] = asdict(problems[0].prompts if is_default else options["prompts"])
    examples = [(e.value, *(m.text for m in e.messages)) for e in options["examples"]]
    setup["examples"] = (
        hashlib.sha256(json.dumps(examples).encode()).hexdigest() if examples else None
    )
    if (stored := store.read_setup()) is not None:
        if stored.get("version") == 1 and _judged_alike(store, problems):
            stored |= {"version": FORMAT_VERSION, "data": setup["data"]}
        if is_default:
            setup["prompts"] |= stored.get("prompts", {})
        known = (
            compared | {"examples": None} | stored
        )  # An option that is newer than the run was at its default.
        known["prompts"] = setup["prompts"] | stored.get("prompts", {})
        names = [name for name in setup if name != "version" or stored.get(name) != 1]
        if changed := [name for name in names if known.get(name) != setup[name]]:
            raise InputError(
                f"The run in {store.folder} has another {', '.join(changed)}. Name a new folder."
            )
        if "weights" in stored:
            setup["weights"] = stored["weights"]
    if setup != store.read_setup():
        store.write_setup(setup)
    return options | {"prompts": Prompts(**setup["prompts"])}


def settle_weights(store: Store, engines: Sequence[Engine]) -> None:
    """Records and replies go by a model's name, so a name must stay with the weights it had."""
    setup = store.read_setup() or {}
    weights = dict(setup.get("weights", {}))
    for engine in engines:
        name, identity = run_name(engine), engine.profile.identity
        if weights.setdefault(name, identity) != identity:
            raise InputError(
                f"The run in {store.folder} has other weights for {name}. Name a new folder, or "
                "give this model another name."
            )
    if weights != setup.get("weights"):
        store.write_setup(setup | {"weights": weights})


def _digest(problems: Sequence[Problem]) -> str:
    data = [(problem.prompt, problem.gold, _describe(problem.output_type)) for problem in problems]
    return hashlib.sha256(json.dumps(data, default=lambda file: file.digest).encode()).hexdigest()


def _describe(output_type: object) -> object:
    if isinstance(output_type, Constraint):
        return output_type.kind, output_type.source
    return output_type if isinstance(output_type, dict) else repr(output_type)


def _judged_alike(store: Store, problems: Sequence[Problem]) -> bool:
    """Whether a version 1 run was made on these rows, where its digest cannot tell.

    For a constraint from the command line, that digest covered our own mask and wording, which
    change between releases. Each stored answer must then get its stored verdict again.
    """
    if not any(isinstance(problem.output_type, Constraint) for problem in problems):
        return (store.read_setup() or {}).get("data") == _digest(problems)
    for record in store.records:
        if record["row"] >= len(problems):
            return False
        if record["valid"]:
            problem, text = problems[record["row"]], record["text"]
            is_json = compile_constraint(problem.output_type).is_json
            try:
                verdict = problem.judge(json.loads(text) if is_json else text)
            except ValueError:
                return False
            if (verdict.right, verdict.fields) != (record["right"], record["fields"]):
                return False
    return True
