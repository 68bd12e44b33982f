"""HTTP to one server. The `openai` client gives time-outs, back-off and `Retry-After`."""

import errno
import json
import os
import re
import socket
import sys
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai

from draftcast.engines.remote.failures import failure
from draftcast.errors import EngineError, InputError

_MOST_IN_FLIGHT = 512
_OPEN_FILES = 4096
_RETRIES = 3
_CONNECT_SECONDS = 10
_HEALTH_SECONDS = 5
_HEADERS = re.compile(r"host|accept.*|content-.*|connection|user-agent|x-data-parallel-rank")
_VERSION = re.compile(r"(?:api-version=([\w.-]+))?")  # Azure's. Any other query may be a key.


class Connection:
    """Paths are relative to the server's root. `api` leads from there to the OpenAI routes."""

    def __init__(self, base_url: str, api_key: str | None, timeout: float) -> None:
        try:
            parts = urlsplit(base_url)
            is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        version = is_usable and _VERSION.fullmatch(parts.query)
        if not version or "@" in parts.netloc or parts.fragment:
            # The URL is not shown, since it may hold a password.
            raise InputError(
                "The base URL must look like http://HOST:PORT/v1, with no password, and no query "
                "but Azure's api-version. Give a key as the API key."
            )
        self._key = (api_key or "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("The API key holds a character that no HTTP header can carry.")
        path = parts.path.rstrip("/") or "/v1"
        self.api = "/v1" if path.endswith("/v1") else ""
        self.url = f"{parts.scheme}://{parts.netloc}{path.removesuffix('/v1')}"
        self.key_header: str | None = None  # Where the server wants a key, if not as a bearer.
        self.most_in_flight = _most_sockets()
        self._timeout = timeout
        self._client = openai.AsyncOpenAI(
            base_url=self.url,
            api_key="unused",
            default_query={"api-version": version[1]} if version[1] else None,
            timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            max_retries=_RETRIES,
            # With 512 requests in flight, aiohttp takes half the time of the default transport.
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,
                event_hooks={"request": [self._sign]},
                limits=httpx2.Limits(
                    max_connections=self.most_in_flight,
                    max_keepalive_connections=self.most_in_flight,
                ),
            ),
        )

    async def _sign(self, request: httpx2.Request) -> None:
        """The client adds credentials from OPENAI_* variables, which are not for this host."""
        for name in [name for name in request.headers if not _HEADERS.fullmatch(name)]:
            del request.headers[name]
        is_token = self._key.startswith("eyJ")  # A JSON web token, as Microsoft Entra gives.
        if self._key and self.key_header and not is_token:
            request.headers[self.key_header] = self._key
        elif self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    async def get(self, path: str) -> Any:
        with self._errors():
            return await self._client.get(path, cast_to=object)

    async def check(self, path: str) -> None:
        """A refusal is an answer too: not every server or key allows the path."""
        options: openai.RequestOptions = {"max_retries": 0, "timeout": _HEALTH_SECONDS}
        with suppress(InputError), self._errors():
            try:
                await self._client.get(path, cast_to=bytes, options=options)
            except openai.RateLimitError:
                return

    async def post(self, path: str, body: object, headers: Mapping[str, str]) -> Any:
        with self._errors():
            return await self._client.post(
                path, cast_to=object, body=body, options={"headers": headers}
            )

    async def stream(
        self, path: str, body: Mapping[str, object], headers: Mapping[str, str]
    ) -> AsyncGenerator[Any, None]:
        """Server-sent events, JSON Lines as Ollama sends them, or a whole reply as one chunk."""
        with self._errors():
            if not body["stream"]:
                yield self._checked(await self.post(path, body, headers))
                return
            events = await self._client.post(
                path,
                cast_to=object,
                body=body,
                options={"headers": headers},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with events:
                is_lines = "ndjson" in events.response.headers.get("content-type", "")
                chunk: Any
                async for chunk in _json_lines(events.response) if is_lines else events:
                    yield self._checked(chunk)

    def _checked(self, chunk: Any) -> Any:
        if chunk.get("error") or chunk.get("object") == "error":
            raise failure(self.url, self._key, None, chunk)
        return chunk

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Causes are cut off: they hold the request, and may hold the key."""
        try:
            yield
        except openai.APIStatusError as error:
            raise failure(self.url, self._key, error.status_code, error.body) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise EngineError(self._why_unreachable(error)) from None
        except openai.APIError as error:
            raise failure(self.url, self._key, None, error.body) from None
        except (json.JSONDecodeError, UnicodeDecodeError, AttributeError):
            raise EngineError(f"{self.url} sent a reply that is not a JSON object.") from None

    def _why_unreachable(self, error: BaseException) -> str:
        """The client calls most faults of a connection time-outs; aiohttp's error is the truth."""
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):
            error = error.__cause__
        failed = f"Cannot connect to {self.url}"
        match error:
            case aiohttp.ClientSSLError():
                return f"{failed}: TLS failed. Check its scheme and certificate. {error.os_error}"
            case aiohttp.ClientConnectorError(os_error=socket.gaierror()):
                return f"{failed}: the host's name was not found. Check the base URL."
            case OSError(errno=errno.EMFILE):
                return f"{failed}: too many files are open. Raise `ulimit -n`."
            case aiohttp.ClientConnectorError(errno=code):
                cause = os.strerror(code).lower() if code else "no address answered"
                return f"{failed}: {cause}. Check that the server is running, and the base URL."
            case aiohttp.ConnectionTimeoutError():
                return f"{failed}: it took no connection in time. Check the base URL and firewall."
            case TimeoutError() | httpx2.TimeoutException():
                return (
                    f"{self.url} did not answer in time: it was silent for {self._timeout:g} "
                    "seconds. If it is only slow, raise `timeout` (--timeout)."
                )
        return f"{self.url} dropped the connection. Its log may say why."

    async def close(self) -> None:
        await self._client.close()


def _most_sockets() -> int:
    """A shell on macOS allows 256 open files, until the process asks for more."""
    if sys.platform == "win32":
        return _MOST_IN_FLIGHT
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _MOST_IN_FLIGHT
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return min(_MOST_IN_FLIGHT, soft // 3)  # The rest is for a projector, and for the program.


async def _json_lines(response: httpx2.Response) -> AsyncGenerator[Any, None]:
    # Not `aiter_lines`, which also breaks at Unicode line separators inside strings.
    rest = b""
    async for data in response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in filter(None, lines):
            yield json.loads(line)
