"""Servers on loopback for the tests: ours, and a stand-in for other people's."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from draftcast.server.app import create_app
from draftcast.server.limits import Limits
from draftcast.server.stopping import Server as OurServer
from tests.conftest import eventually


@contextmanager
def serving(generator, defaults=None, limits=None, **options):
    limits = limits or Limits()
    server = OurServer(create_app(generator, defaults or {}, limits, **options), limits.grace)
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()


@dataclass
class Status:
    code: int
    body: object
    headers: dict = field(default_factory=dict)


def chunks(*pieces, finish="stop", logprob=None, thought=None):
    """A streamed chat reply."""
    choices = [{"delta": {"reasoning_content": thought}}] if thought else []
    for piece in pieces:
        entries = [] if logprob is None else [{"logprob": logprob, "bytes": list(piece.encode())}]
        choices.append({"delta": {"content": piece}, "logprobs": {"content": entries}})
    found = [{"choices": [choice]} for choice in choices]
    usage = {"prompt_tokens": 10, "completion_tokens": len(pieces)}
    end = [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
    return found + (end if finish else [])


@contextmanager
def stand_in(respond, owner="system", models=("m",), listing=None):
    """`respond(body)` gives chunks or a `Status`.

    The server has `url`, and the `paths`, `bodies` and `headers` that it was sent.
    """
    listing = listing or {"data": [{"id": name, "owned_by": owner} for name in models]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.headers.append(self.headers)
            routes = {"/v1/models": Status(200, listing), "/health": Status(server.health, {})}
            self.reply(routes.get(self.path, Status(404, {})))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.paths.append(self.path)
            server.bodies.append(body)
            server.headers.append(self.headers)
            if isinstance(found := respond(body), Status):
                return self.reply(found)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for chunk in found:
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            return None

        def reply(self, status):
            self.send_response(status.code)
            for name, value in ({"content-type": "application/json"} | status.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(status.body).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):
            """A client that hangs up is what several tests are about."""

    with Server(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies, server.headers = f"http://127.0.0.1:{server.server_port}", [], []
        server.health, server.paths = 200, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()  # Left running, its thread would spin on the closed socket.
