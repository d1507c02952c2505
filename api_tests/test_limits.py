"""Clients that stall or say nothing, and pictures that need much memory, on a server with tight limits."""

import io
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to limit files and read memory")
TIMEOUT, OPEN_FILES, DECODING_MB = 2, 256, 300
UPLOAD = (
    b"POST /v1/captions HTTP/1.1\r\nHost: localhost\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
)
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def tight(start_server):
    limits = {"client_timeout": TIMEOUT, "max_body_mb": 1, "decoding_mb": DECODING_MB, "threads": 2}
    return start_server(under=["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "-"], **limits).wait_for()


@pytest.fixture
def connect(tight):
    def connect(sent=b""):
        client = clients.enter_context(socket.create_connection((tight.url.split("//")[1].split(":")), 30))
        client.sendall(sent)
        return client

    with ExitStack() as clients:
        yield connect
    assert "Traceback" not in tight.log and len(tight.log) < 2000


def heard_until_closed(client):
    try:
        return b"".join(iter(lambda: client.recv(65536), b""))
    except ConnectionResetError:
        return b""


def test_stalled_uploads_give_way_to_others_and_are_all_dropped(tight, connect, photos):
    stalled = [connect(UPLOAD % 1_000_000 + bytes(999_000)) for _ in range(3)]
    time.sleep(TIMEOUT / 3)
    assert tight.caption(photos["cat"] + bytes(500_000)).status_code == 200
    for reply in map(heard_until_closed, stalled):
        assert reply.startswith(b"HTTP/1.1 408") and b"stopped arriving" in reply


def test_a_slow_upload_is_served_and_a_trickle_is_not(connect, photos):
    steps, size = 10, len(photo := photos["cat"])
    slow, trickle = connect(UPLOAD % size), connect(UPLOAD % size)
    for step in range(steps):
        slow.sendall(photo[size * step // steps : size * (step + 1) // steps])
        if step < steps * 0.6:
            trickle.sendall(b"x")
        time.sleep(1.5 * TIMEOUT / steps)
    assert slow.recv(12) == b"HTTP/1.1 200"
    assert trickle.recv(12, socket.MSG_DONTWAIT) == b"HTTP/1.1 408"


def test_a_connection_is_dropped_wherever_it_stalls_but_may_rest_between_requests(connect):
    resting, second, refused = connect(HEALTH), connect(HEALTH), connect(UPLOAD % 2_000_000)
    assert (second.recv(12), refused.recv(12)) == (b"HTTP/1.1 200", b"HTTP/1.1 413")
    time.sleep(0.1)
    second.sendall(HEALTH[:20])
    refused.sendall(b"some of the body")
    for client in (connect(), connect(HEALTH[:20]), second, refused):
        assert b"HTTP/1.1" not in heard_until_closed(client)
    resting.sendall(HEALTH.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n"))
    assert heard_until_closed(resting).count(b"HTTP/1.1 200") == 2


def test_an_endless_header_is_refused(connect):
    with pytest.raises(ConnectionError):
        connect(HEALTH[:-2] + b"Cookie: " + b"a" * 30_000_000)


def test_more_silent_sockets_than_files_keep_nobody_out(connect, photos):
    silent = [connect() for _ in range(2 * OPEN_FILES)]
    assert connect(UPLOAD % len(photos["dog"]) + photos["dog"]).recv(12) == b"HTTP/1.1 200"
    assert set(map(heard_until_closed, silent)) == {b""}


def test_large_pictures_take_turns_and_their_memory_is_given_back(tight, photos):
    def webp(width, shade):
        Image.new("L", (width, 4000), shade).save(file := io.BytesIO(), "WEBP", lossless=True, method=0)
        return file.getvalue()

    tight.caption(photos["bird"]).raise_for_status()
    process = psutil.Process(tight.process.pid)
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # This resets the peak.
    before = process.memory_info().rss
    with ThreadPoolExecutor(3) as clients:
        replies = list(clients.map(tight.caption, [webp(4000, shade) for shade in range(3)]))
    assert [reply.status_code for reply in replies] == [200] * 3
    refusal = tight.caption(webp(5000, 0)).json()["error"]
    assert refusal["param"] == "image" and "SCENEWISE_DECODING_MB" in refusal["message"]

    peak_kb = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    assert 200e6 < int(peak_kb) * 1024 - before < (DECODING_MB + 50) * 1e6
    assert process.memory_info().rss - before < 50e6
