"""Starts llama-server.

Give it a native build: packaged ones can be several times slower, and beating those shows nothing.
"""

import socket
import subprocess
from contextlib import contextmanager

from openai import OpenAI


@contextmanager
def serving(program, path, threads, slots=8, flags="-c 8192"):
    """A client of a new server, so that its cache is empty."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"--host 127.0.0.1 --port {port} -t {threads} -np {slots} {flags} --offline"
    with subprocess.Popen(
        [program, "-m", path, *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            client = OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=10)
            client.chat.completions.create(  # Retried until the model is loaded.
                model="-", messages=[{"role": "user", "content": "Warm up."}], max_tokens=3
            )
            yield client
        finally:
            server.terminate()


def copy_slot(client, source, slots):
    """Slots share no cache, so each would read the system message and the examples again."""
    save_slot(client, source, "slot")
    restore_slot(client, "slot", slots)


def save_slot(client, slot, name):
    _act(client, slot, "save", name)


def restore_slot(client, name, slots):
    for slot in range(slots):
        _act(client, slot, "restore", name)


def _act(client, slot, action, name):
    url = client.base_url.join(f"/slots/{slot}?action={action}")
    client.post(str(url), cast_to=object, body={"filename": name})
