"""Picks the engine for a model. Each engine's heavy imports wait until it is wanted."""

import os
from contextlib import ExitStack, closing
from typing import Any, TypedDict, Unpack, cast
from urllib.parse import urlsplit

from draftcast.engines.protocol import Engine, Profile
from draftcast.errors import InputError, missing_extra

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
DEFAULT_TIMEOUT = 600.0
LOCAL_ENGINES = ("llama.cpp", "transformers")
REMOTE_ENGINES = ("vllm", "sglang", "llama-server", "ollama", "openai")
KEY_VARIABLE, PROJECTOR_KEY_VARIABLE = "DRAFTCAST_API_KEY", "DRAFTCAST_PROJECTOR_API_KEY"


class EngineOptions(TypedDict, total=False):
    """Where and how one model runs; see docs/engines.md."""

    engine: str | None
    base_url: str | None
    api_key: str | None
    tokenizer: Any
    device: str | None
    context: int | None
    threads: int | None
    timeout: float | None
    replicas: int | None


class ModelOptions(EngineOptions, total=False):
    """The drafter's options, and those in which the projector differs."""

    projector_engine: str | None
    projector_base_url: str | None
    projector_api_key: str | None


_PROJECTOR_OPTIONS = ModelOptions.__annotations__.keys() - EngineOptions.__annotations__.keys()


def load_engine(model: object = None, **options: Unpack[EngineOptions]) -> Engine:
    """A model, ready to be shared between generators. The caller closes it."""
    _check(options)
    engine, context = options.get("engine"), options.get("context")
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    if (model is not None and name is None) != (options.get("tokenizer") is not None):
        raise InputError("A loaded transformers model and its `tokenizer` must be given together.")
    if (base_url := options.get("base_url")) is not None:
        from draftcast.engines.remote.engine import RemoteEngine

        return RemoteEngine(
            base_url,
            name,
            engine=engine,
            api_key=_key(base_url, options.get("api_key"), KEY_VARIABLE),
            context=context,
            timeout=options.get("timeout") or DEFAULT_TIMEOUT,
            replicas=options.get("replicas"),
        )
    if engine == "transformers" or options.get("tokenizer") is not None:
        return _load_transformers(name or model or DEFAULT_MODEL, options)
    if options.get("device"):
        raise InputError("`device` is for the transformers engine; llama.cpp uses its build's.")
    return _load_llamacpp(DEFAULT_MODEL if name is None else name, context, options.get("threads"))


def load_pair(
    model: object, projector: object, options: ModelOptions, resources: ExitStack
) -> tuple[Engine, Engine]:
    """The drafter and the projector, which may be one. `resources` closes what is loaded here."""

    def load(source: object, own: EngineOptions) -> Engine:
        if isinstance(getattr(source, "profile", None), Profile):
            return cast(Engine, source)
        return resources.enter_context(closing(load_engine(source, **own)))

    drafting, projecting = _split(options)
    drafter = load(model, drafting)
    is_elsewhere = options.get("projector_engine") or options.get("projector_base_url")
    is_same = projector is None or (projector == model and not options.get("base_url"))
    if is_same and not is_elsewhere:
        return drafter, drafter
    if projector is None and not (options.get("base_url") or projecting.get("base_url")):
        projector = model  # The same model on another local engine.
    return drafter, load(projector, projecting)


def _split(options: ModelOptions) -> tuple[EngineOptions, EngineOptions]:
    """The drafter's and the projector's. A projector is local unless it has a URL of its own."""
    drafter: Any = {k: v for k, v in options.items() if k not in _PROJECTOR_OPTIONS}
    engine, url = options.get("projector_engine"), options.get("projector_base_url")
    key = options.get("projector_api_key")
    drafter_url = options.get("base_url")
    is_same_server = url and drafter_url and urlsplit(url)[:2] == urlsplit(drafter_url)[:2]
    if is_same_server or not (url or drafter_url):
        engine = engine or options.get("engine")
    if url:
        key = _key(url, key, PROJECTOR_KEY_VARIABLE)
        # An empty key keeps the drafter's variable from being read for another host.
        key = key or (options.get("api_key") if is_same_server else "")
    own = {"engine": engine, "base_url": url, "api_key": key, "tokenizer": None}
    own |= {} if engine == "transformers" else {"device": None}
    own |= {} if is_same_server else {"replicas": None}
    if engine == "transformers" and options.get("engine") != engine:
        drafter, own["device"] = drafter | {"device": None}, options.get("device")
    return drafter, drafter | own


def _key(url: str, given: str | None, variable: str) -> str | None:
    key = os.environ.get(variable) if given is None else given
    is_openai = url.startswith("https://api.openai.com/") or url == "https://api.openai.com"
    return key or (os.environ.get("OPENAI_API_KEY") if is_openai else key)


def _check(options: Any) -> None:
    if unknown := options.keys() - EngineOptions.__annotations__.keys():
        raise InputError(f"There is no option `{min(unknown)}`.")
    engine = options.get("engine")
    if engine not in (None, *LOCAL_ENGINES, *REMOTE_ENGINES):
        known = ", ".join(LOCAL_ENGINES + REMOTE_ENGINES)
        raise InputError(f"There is no engine {engine!r}. The engines are: {known}.")
    if engine and (engine in REMOTE_ENGINES) != bool(options.get("base_url")):
        needs = "needs a" if engine in REMOTE_ENGINES else "runs in this process, and takes no"
        raise InputError(f"The engine {engine} {needs} base URL.")
    for name in ("context", "threads", "replicas", "timeout"):
        number, kind = options.get(name), int | float if name == "timeout" else int
        if number is not None and not (isinstance(number, kind) and number > 0):
            raise InputError(
                f"`{name}` must be a positive {'number' if name == 'timeout' else 'integer'}."
            )


def _load_llamacpp(model: str, context: int | None, threads: int | None) -> Engine:
    with missing_extra("local", "Running a model here"):
        from draftcast.engines.embedded.engine import EmbeddedEngine
        from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
        from draftcast.engines.embedded.models.resolve import resolve
    return EmbeddedEngine(
        LlamaCppRuntime(resolve(model), name=model, context=context, threads=threads)
    )


def _load_transformers(model: Any, options: EngineOptions) -> Engine:
    with missing_extra("transformers", "The transformers engine"):
        import torch

        from draftcast.engines.embedded.engine import EmbeddedEngine
        from draftcast.engines.embedded.pytorch.model import load
        from draftcast.engines.embedded.pytorch.runtime import TransformersRuntime
    if threads := options.get("threads"):
        torch.set_num_threads(threads)
    tokenizer = options.get("tokenizer")
    if tokenizer is None:
        model, tokenizer = load(model, options.get("device"))
    return EmbeddedEngine(TransformersRuntime(model, tokenizer, context=options.get("context")))
