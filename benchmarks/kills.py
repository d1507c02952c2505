"""A real server is sent SIGKILL at random moments of an import, on each kind of database."""

import io
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import urllib3
from PIL import Image

from benchmarks.backing import each_database
from benchmarks.bench import Bench
from benchmarks.servers import Scenewise
from benchmarks.table import Line
from benchmarks.timing import CLIENTS

KILLS, MOST_ADDS, ADD_SECONDS = 20, 40, 0.02
ADDED = "/v1/collections/added"
Photo = dict[str, Any]


def kills(bench: Bench) -> Iterator[Line]:
    """Each run adds one cached picture under many ids, so most kills land in a write and not in a model."""
    pictures, moments = bench.workload.web_jpegs(bench.count(KILLS)), random.Random(0)
    for name, url in each_database():
        folder, runs = bench.folder(), []
        for picture in pictures:
            with Scenewise(folder, cache_mb=32, database_url=url) as server:
                runs.append(_add_until_killed(server, picture, moments))
        with Scenewise(folder, database_url=url) as server:
            lost = sum(_lost(server, *run) for run in zip(pictures, runs, strict=True))
        yield Line(f"{name}: photos acknowledged before {len(runs)} kills", "", sum(map(len, runs)))
        yield Line(f"{name}: lost, changed or not found by search", "", lost)


def _add_until_killed(server: Scenewise, picture: bytes, moments: random.Random) -> list[Photo]:
    """Kill the server after a random number of adds and a random wait, and return what it acknowledged."""
    acknowledged, enough = [server.add(picture)], moments.randint(2, MOST_ADDS)

    def keep_adding() -> None:
        with suppress(urllib3.exceptions.HTTPError):
            while True:
                acknowledged.append(server.add(picture))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_adding) for _ in range(CLIENTS)]
        while len(acknowledged) < enough and not any(client.done() for client in clients):
            time.sleep(0.005)
        time.sleep(moments.uniform(0, ADD_SECONDS))
        server.process.kill()
    for client in clients:
        client.result()
    return acknowledged


def _lost(server: Scenewise, picture: bytes, acknowledged: list[Photo]) -> int:
    asked = {"image": ("photo", picture), "limit": "1000", "min_score": "0.999"}
    found = {hit["id"] for hit in server.request("POST", f"{ADDED}/search", fields=asked)["results"]}

    def is_whole(photo: Photo) -> bool:
        Image.open(io.BytesIO(server.send("GET", f"{ADDED}/previews/{photo['id']}").data)).load()
        return server.request("GET", f"{ADDED}/images/{photo['id']}") | {"unchanged": False} == photo

    return sum(not (photo["id"] in found and is_whole(photo)) for photo in acknowledged)
