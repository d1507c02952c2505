"""How the HTTP client reads failures. A small server on loopback gives the replies that each test lists."""

import asyncio
import json
import threading
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scenewise import errors
from scenewise.api.errors import error_response
from scenewise.library.interface import retrying
from scenewise.library.remote import RemoteLibrary

STATUS = (200, json.dumps({"pictures_at_once": 4}).encode())


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def ask():
    async def run(call):
        async with aclosing(RemoteLibrary(f"http://127.0.0.1:{server.server_port}", None)) as library:
            return await call(library)

    def ask(call, *replies):
        server.replies = list(replies)
        return asyncio.run(run(call))

    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield ask
        server.shutdown()


def reply_to(error):
    response = error_response(error)
    return response.status_code, response.body


@pytest.mark.parametrize(
    "kind",
    [
        errors.InvalidRequest,
        errors.TooLarge,
        errors.Forbidden,
        errors.NotFound,
        errors.ModelMismatch,
        errors.Conflict,
        errors.Overloaded,
        errors.Unavailable,
        errors.DiskFull,
        errors.ServiceError,
    ],
)
def test_the_client_raises_the_error_that_the_server_raised(ask, kind):
    with pytest.raises(errors.ServiceError) as raised:
        ask(lambda library: library.get("c", "a"), reply_to(kind("The cause.", "id")))
    assert (type(raised.value), str(raised.value), raised.value.param) == (kind, "The cause.", "id")


@pytest.mark.parametrize(
    "reply", [(200, b"<html>"), (200, b'{"id": "a"}'), (404, b"Not found"), (400, b"[]")], ids=str
)
def test_another_programs_reply_stops_the_work_and_names_the_url(ask, reply):
    with pytest.raises(errors.ServiceError, match="Check --url") as raised:
        ask(lambda library: retrying(library.get, "c", "a"), reply)
    assert type(raised.value) is errors.ServiceError


def test_a_full_queue_and_a_proxys_503_are_waited_out(ask):
    replies = reply_to(errors.Overloaded("Full.")), (503, b"<html>"), STATUS
    assert ask(lambda library: retrying(library.pictures_at_once), *replies) == 4
