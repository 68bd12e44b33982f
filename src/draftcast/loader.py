"""Picks the engine for a model. Each engine's heavy imports wait until it is wanted."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Annotated, Any, TypedDict, Unpack, cast
from urllib.parse import urlsplit

from pydantic import Field

from draftcast.concurrency import Process
from draftcast.declaring import Option, completed, declarations
from draftcast.engines.protocol import Engine, Profile
from draftcast.errors import InputError, missing_extra

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
DEFAULT_TIMEOUT = 600.0
LOCAL_ENGINES = ("llama.cpp", "transformers")
_OPEN_SERVERS = ("vllm", "sglang", "llama-server", "ollama")
_APIS = ("openai", "azure", "gemini", "anthropic", "mistral", "deepseek", "groq", "together")
REMOTE_ENGINES = (*_OPEN_SERVERS, *_APIS, "openrouter", "lm-studio", "mlx-lm")
KEY_VARIABLE, PROJECTOR_KEY_VARIABLE = "DRAFTCAST_API_KEY", "DRAFTCAST_PROJECTOR_API_KEY"
_ENGINES = ", ".join(LOCAL_ENGINES + REMOTE_ENGINES)
_POSITIVE = Field(gt=0)
_IMPORTER = Process()


class EngineOptions(TypedDict, total=False):
    """Where and how one model runs; see docs/engines.md."""

    engine: Annotated[
        str | None, Option(f"One of {_ENGINES}.", shown_default="llama.cpp, or what the server is")
    ]
    base_url: Annotated[
        str | None, Option(f"A server to use. Its key goes in {KEY_VARIABLE}.", metavar="URL")
    ]
    api_key: Annotated[str | None, Option("The server's key.", scope="python")]
    tokenizer: Annotated[Any, Option("That of a loaded transformers model.", scope="python")]
    device: Annotated[str | None, Option("For transformers: cpu, cuda, cuda:1 or mps.")]
    context: Annotated[int | None, _POSITIVE, Option("Tokens in the cache.", shown_default="8192")]
    threads: Annotated[int | None, _POSITIVE, Option("By default, the physical cores.")]
    gpu_layers: Annotated[
        int | None, Field(ge=0), Option("For llama.cpp. By default, as many as the GPU can hold.")
    ]
    timeout: Annotated[
        float | None, _POSITIVE, Option("Seconds that a server may stay silent.", DEFAULT_TIMEOUT)
    ]
    replicas: Annotated[int | None, _POSITIVE, Option("The server's data-parallel size.")]


class ModelOptions(EngineOptions, total=False):
    """The drafter's options, and those in which the projector differs."""

    projector_engine: Annotated[str | None, Option("The projector's engine.")]
    projector_base_url: Annotated[
        str | None, Option(f"The projector's server, with {PROJECTOR_KEY_VARIABLE}.", metavar="URL")
    ]
    projector_api_key: Annotated[str | None, Option("That server's key.", scope="python")]


def load_engine(model: object = None, **options: Unpack[EngineOptions]) -> Engine:
    """A model, ready to be shared between generators. The caller closes it."""
    options = completed(EngineOptions, options)
    _check_engine(options)
    engine, context = options["engine"], options["context"]
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    if (model is not None and name is None) != (options["tokenizer"] is not None):
        raise InputError("A loaded transformers model and its `tokenizer` must be given together.")
    if (base_url := options["base_url"]) is not None:
        from draftcast.engines.remote.engine import RemoteEngine

        return RemoteEngine(
            base_url,
            name,
            engine=engine,
            api_key=_key(base_url, options["api_key"], KEY_VARIABLE),
            context=context,
            timeout=options["timeout"] or DEFAULT_TIMEOUT,
            replicas=options["replicas"],
        )
    if engine == "transformers" or options["tokenizer"] is not None:
        if options["gpu_layers"] is not None:
            raise InputError("`gpu_layers` is for llama.cpp; the transformers engine has `device`.")
        source = name or model or DEFAULT_MODEL
        if _IMPORTER.is_current:
            return _load_transformers(source, options)
        # The thread that forked still counts on the parent's OpenMP team, and would wait for it.
        with ThreadPoolExecutor(1) as fresh:
            return fresh.submit(_load_transformers, source, options).result()
    if options["device"]:
        raise InputError("`device` is for the transformers engine; llama.cpp uses its build's.")
    return _load_llamacpp(DEFAULT_MODEL if name is None else name, options)


def load_pair(
    model: object, projector: object, options: ModelOptions, resources: ExitStack
) -> tuple[Engine, Engine]:
    """The drafter and the projector, which may be one. `resources` closes what is loaded here."""

    def load(source: object, own: EngineOptions) -> Engine:
        if _is_engine(source):
            return cast(Engine, source)
        return resources.enter_context(closing(load_engine(source, **own)))

    options, defaults = completed(ModelOptions, options), completed(ModelOptions, {})
    is_elsewhere = options["projector_engine"] or options["projector_base_url"]
    if _is_engine(model) and (_is_engine(projector) or not (projector or is_elsewhere)):
        unused = [f"`{name}`" for name, value in options.items() if value != defaults[name]]
        if unused:
            raise InputError(f"The engine is loaded: give {', '.join(unused)} to `load_engine`.")
    projecting = _projector_options(options)
    drafting: Any = {name: dict(options)[name] for name in declarations(EngineOptions)}
    if projecting["engine"] == "transformers" != options["engine"]:
        drafting["device"] = None  # It was meant for the projector.
    if options["engine"] == "transformers" != projecting["engine"]:
        drafting["gpu_layers"] = None  # Likewise.
    drafter = load(model, drafting)
    is_same = projector is None or (projector == model and not options["base_url"])
    if is_same and not is_elsewhere:
        return drafter, drafter
    if projector is None and not (options["base_url"] or projecting.get("base_url")):
        projector = model  # The same model on another local engine.
    return drafter, load(projector, projecting)


def _is_engine(source: object) -> bool:
    return isinstance(getattr(source, "profile", None), Profile)


def _projector_options(options: ModelOptions) -> EngineOptions:
    """A projector is local unless it has a URL of its own."""
    engine, url, key = options["projector_engine"], options["projector_base_url"], None
    drafter_url = options["base_url"]
    is_same_server = url and drafter_url and urlsplit(url)[:2] == urlsplit(drafter_url)[:2]
    if is_same_server or not (url or drafter_url):
        engine = engine or options["engine"]
    if url:
        key = _key(url, options["projector_api_key"], PROJECTOR_KEY_VARIABLE)
        # An empty key keeps the drafter's variable from being read for another host.
        key = key or (options["api_key"] if is_same_server else "")
    return EngineOptions(
        engine=engine,
        base_url=url,
        api_key=key,
        device=options["device"] if engine == "transformers" else None,
        context=options["context"],
        threads=options["threads"],
        gpu_layers=None if engine == "transformers" else options["gpu_layers"],
        timeout=options["timeout"],
        replicas=options["replicas"] if is_same_server else None,
    )


def _key(url: str, given: str | None, variable: str) -> str | None:
    key = os.environ.get(variable) if given is None else given
    is_openai = url.startswith("https://api.openai.com/") or url == "https://api.openai.com"
    return key or (os.environ.get("OPENAI_API_KEY") if is_openai else key)


def _check_engine(options: EngineOptions) -> None:
    engine = options["engine"]
    if engine not in (None, *LOCAL_ENGINES, *REMOTE_ENGINES):
        raise InputError(f"There is no engine {engine!r}. The engines are: {_ENGINES}.")
    if engine and (engine in REMOTE_ENGINES) != bool(options["base_url"]):
        needs = "needs a" if engine in REMOTE_ENGINES else "runs in this process, and takes no"
        raise InputError(f"The engine {engine} {needs} base URL (--base-url).")


def _load_llamacpp(model: str, options: EngineOptions) -> Engine:
    with missing_extra("local", "Running a model here"):
        from draftcast.engines.embedded.engine import EmbeddedEngine
        from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
        from draftcast.engines.embedded.models.resolve import resolve
    return EmbeddedEngine(
        LlamaCppRuntime(
            resolve(model),
            name=model,
            context=options["context"],
            threads=options["threads"],
            gpu_layers=options["gpu_layers"],
        )
    )


def _load_transformers(model: Any, options: EngineOptions) -> Engine:
    with missing_extra("transformers", "The transformers engine"):
        import torch

        from draftcast.engines.embedded.engine import EmbeddedEngine
        from draftcast.engines.embedded.pytorch.model import load
        from draftcast.engines.embedded.pytorch.runtime import TransformersRuntime
    if threads := options["threads"]:
        torch.set_num_threads(threads)
    tokenizer = options["tokenizer"]
    if tokenizer is None:
        model, tokenizer = load(model, options["device"])
    return EmbeddedEngine(TransformersRuntime(model, tokenizer, context=options["context"]))
