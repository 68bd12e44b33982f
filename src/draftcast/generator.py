"""The public object."""

import asyncio
import typing
import weakref
from collections.abc import AsyncGenerator, Iterable
from contextlib import ExitStack, aclosing
from typing import Any, Self, TypeVar, Unpack, overload

from draftcast.concurrency import Bridges, Process, cancel_all, map_in_order
from draftcast.constraints import Constraint, OutputSpec, compile_constraint
from draftcast.conversation import Prompt, read_conversation
from draftcast.errors import DraftcastError, InputError
from draftcast.events import Event
from draftcast.loader import ModelOptions, load_pair
from draftcast.method.call import call, check
from draftcast.method.preview import Preview
from draftcast.method.run import Run
from draftcast.options import Options, read_options
from draftcast.result import Result
from draftcast.rows import read_prompts

DEFAULT_CONCURRENCY = 16

T = TypeVar("T")
Typed = type[T] | OutputSpec[T]


class Generator:
    """Holds the models. One instance serves any number of threads and event loops.

    `model` drafts: a name, a path, a loaded transformers model, or an engine from `load_engine`.
    `projector` decodes under the mask; by default it is the same model.
    """

    def __init__(
        self, model: object = None, *, projector: object = None, **options: Unpack[ModelOptions]
    ) -> None:
        with ExitStack() as resources:
            self._process, self._bridges = Process(), Bridges()
            resources.callback(self._bridges.close)
            self.drafter, self.projector = load_pair(model, projector, options, resources)
            # Also at exit: a thread left inside llama.cpp would crash the interpreter.
            self._close = weakref.finalize(self, _release, resources.pop_all(), self._process)

    def close(self) -> None:
        """Free the models. Calls in flight fail with `EngineError`."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    @overload
    def astream(
        self, prompt: Prompt, output_type: Typed[T], **options: Unpack[Options]
    ) -> AsyncGenerator[Event | Result[T], None]: ...
    @overload
    def astream(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> AsyncGenerator[Event | Result[Any], None]: ...
    async def astream(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> AsyncGenerator[Event | Result[Any], None]:
        """Draft text, the provisional output, and last the `Result`. All calls collect this."""
        self._check_open()
        options = read_options(options)
        messages = read_conversation(prompt, options["system"])
        constraint = await _compile(output_type)
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        emit = events.put_nowait
        preview = Preview(emit, is_json=bool(constraint and constraint.is_json))
        run = Run(self.drafter, self.projector, options, emit, preview)
        task = asyncio.create_task(call(messages, constraint, run))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            yield task.result()
        finally:
            await cancel_all([task])

    @overload
    async def agenerate(
        self, prompt: Prompt, output_type: Typed[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    async def agenerate(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> Result[Any]: ...
    async def agenerate(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> Result[Any]:
        async with aclosing(self.astream(prompt, output_type, **options)) as stream:
            (result,) = [event async for event in stream if isinstance(event, Result)]
        return result

    @overload
    async def abatch(
        self,
        inputs: Iterable[Any],
        output_type: Typed[T],
        *,
        prompt: str | None = ...,
        concurrency: int = ...,
        **options: Unpack[Options],
    ) -> list[Result[T] | DraftcastError]: ...
    @overload
    async def abatch(
        self,
        inputs: Iterable[Any],
        output_type: object = None,
        *,
        prompt: str | None = ...,
        concurrency: int = ...,
        **options: Unpack[Options],
    ) -> list[Result[Any] | DraftcastError]: ...
    async def abatch(
        self,
        inputs: Iterable[Any],
        output_type: object = None,
        *,
        prompt: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[Options],
    ) -> list[Result[Any] | DraftcastError]:
        if concurrency < 1:
            raise InputError("A batch takes a `concurrency` of 1 or more.")
        inputs, options = read_prompts(inputs, prompt), read_options(options, prompt)
        # Mistakes that would fail every prompt are raised, once.
        output_type = await _compile(output_type)
        await self.acheck(output_type, **options)

        async def attempt(prompt: Prompt | InputError) -> Result[Any] | DraftcastError:
            if isinstance(prompt, InputError):
                return prompt
            try:
                return await self.agenerate(prompt, output_type, **options)
            except DraftcastError as error:
                return error

        return [outcome async for outcome in map_in_order(attempt, inputs, concurrency)]

    @overload
    def generate(
        self, prompt: Prompt, output_type: Typed[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    def generate(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> Result[Any]: ...
    def generate(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> Result[Any]:
        """A valid value of `output_type` for a prompt or chat messages, or a `DraftcastError`."""
        self._check_open()
        with self._bridges.borrow() as bridge:
            return bridge.run(self.agenerate(prompt, output_type, **options))

    @overload
    def stream(
        self, prompt: Prompt, output_type: Typed[T], **options: Unpack[Options]
    ) -> typing.Generator[Event | Result[T], None, None]: ...
    @overload
    def stream(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> typing.Generator[Event | Result[Any], None, None]: ...
    def stream(
        self, prompt: Prompt, output_type: object = None, **options: Unpack[Options]
    ) -> typing.Generator[Event | Result[Any], None, None]:
        """As `astream`. Leaving the loop early cancels the work."""
        self._check_open()
        with self._bridges.borrow() as bridge:
            yield from bridge.iterate(self.astream(prompt, output_type, **options))

    @overload
    def batch(
        self,
        inputs: Iterable[Any],
        output_type: Typed[T],
        *,
        prompt: str | None = ...,
        concurrency: int = ...,
        **options: Unpack[Options],
    ) -> list[Result[T] | DraftcastError]: ...
    @overload
    def batch(
        self,
        inputs: Iterable[Any],
        output_type: object = None,
        *,
        prompt: str | None = ...,
        concurrency: int = ...,
        **options: Unpack[Options],
    ) -> list[Result[Any] | DraftcastError]: ...
    def batch(
        self,
        inputs: Iterable[Any],
        output_type: object = None,
        *,
        prompt: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[Options],
    ) -> list[Result[Any] | DraftcastError]:
        """One entry for each prompt, in order. A failed prompt's entry is its error.

        `inputs` may be a data frame, whose columns `prompt` names in braces.
        """
        self._check_open()
        # Read here: a database cursor, say, may only be used on the caller's thread.
        inputs, options = read_prompts(inputs, prompt), read_options(options, prompt)
        with self._bridges.borrow() as bridge:
            return bridge.run(self.abatch(inputs, output_type, concurrency=concurrency, **options))

    async def acheck(self, output_type: object, **options: Unpack[Options]) -> None:
        """Raise the `InputError` that a call with any prompt would raise. Generates nothing."""
        self._check_open()
        await check(
            self.drafter, self.projector, await _compile(output_type), read_options(options)
        )

    def _check_open(self) -> None:
        self._process.check()
        if not self._close.alive:
            raise InputError("The generator is closed.")


def _release(resources: ExitStack, process: Process) -> None:
    if process.is_current:
        resources.close()


async def _compile(output_type: object) -> Constraint[Any] | None:
    if output_type is None or isinstance(output_type, Constraint):
        return output_type
    return await asyncio.to_thread(compile_constraint, output_type)
