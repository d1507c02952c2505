"""Every call to Milvus."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from scenewise.domain.queries import Floats
from scenewise.errors import Unavailable
from scenewise.storage.search.milvus.entries import MOST_TERMS

# On import, pymilvus would load any .env file that lies above it, and so change this process's settings.
os.environ.setdefault("PYTHON_DOTENV_DISABLED", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC writes lines of its own format among the logs.
import grpc
from pymilvus import DataType, MilvusClient, MilvusException

logger = logging.getLogger(__name__)

MOST_RETURNED = 16_384
"""Milvus returns no more from one call."""
_GRAPH = {"M": 32, "efConstruction": 200, "sq_type": "SQ8"}
_SEARCH_WIDTH = 2048
"""A text lies far from every picture, so its search must be wide. docs/milvus.md has the measurements."""
_TURN_KEY = 0
"""No photo has this key. Its entry holds the number of the last turn that wrote."""
_NOT_FOUND, _NOT_LOADED = 100, 101
_QUICK_SECONDS, _SECONDS = 3, 10
_REST_SECONDS, _SECONDS_BETWEEN_LOGS = 2, 60
_FRESH = {"consistency_level": "Strong"}


class Milvus:
    """It connects on first use. Any failure is `Unavailable`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._client: MilvusClient | None = None
        self._resting_until = self._quiet_until = 0.0
        logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # It logs a traceback for each failed call.

    def create(self, name: str, dimensions: int) -> None:
        """Anything that an interrupted attempt has left under the name is dropped."""
        schema = MilvusClient.create_schema()
        schema.add_field("key", DataType.INT64, is_primary=True)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=dimensions)
        schema.add_field("terms", DataType.ARRAY, element_type=DataType.INT64, max_capacity=MOST_TERMS)
        schema.add_field("comparable", DataType.JSON)
        indexes = MilvusClient.prepare_index_params()
        indexes.add_index("vector", "HNSW_SQ", metric_type="IP", params=_GRAPH)
        self.drop(name)
        with self._calling() as client:
            if "lite" not in client.get_server_version(timeout=_SECONDS):  # Milvus Lite indexes no array.
                indexes.add_index("terms", "INVERTED")
            # With one shard, the turn's number is kept or lost together with the entries that it came with.
            client.create_collection(
                name, schema=schema, index_params=indexes, num_shards=1, timeout=_SECONDS
            )

    def drop(self, name: str) -> None:
        with self._calling() as client:
            if client.has_collection(name, timeout=_QUICK_SECONDS):
                client.drop_collection(name, timeout=_SECONDS)

    def stored_turn(self, name: str) -> int:
        """Return the number of the last turn that wrote, or 0 if there is no such collection."""
        with self._calling() as client:
            try:
                found = client.get(name, _TURN_KEY, ["comparable"], timeout=_QUICK_SECONDS, **_FRESH)
            except MilvusException as error:
                if error.code == _NOT_FOUND:
                    return 0
                if error.code != _NOT_LOADED:
                    raise
                client.load_collection(name, timeout=_QUICK_SECONDS)  # The loading goes on after a timeout.
                found = client.get(name, _TURN_KEY, ["comparable"], timeout=_QUICK_SECONDS, **_FRESH)
        return found[0]["comparable"]["turn"] if found else 0

    def write(
        self, name: str, turn: int, dimensions: int, entries: list[dict[str, Any]], removed: Sequence[int]
    ) -> None:
        mark = {"key": _TURN_KEY, "vector": np.zeros(dimensions), "terms": [0], "comparable": {"turn": turn}}
        with self._calling() as client:
            if removed:
                client.delete(name, list(removed), timeout=_SECONDS)
            client.upsert(name, [*entries, mark], timeout=_SECONDS)

    def nearest(self, name: str, vectors: Floats, expression: str, limit: int) -> list[list[int]]:
        """Return the nearest keys to each of the vectors [n, dimensions]."""
        width = {"params": {"ef": max(_SEARCH_WIDTH, limit)}}
        with self._calling() as client:
            found = client.search(
                name,
                list(vectors),
                expression,
                limit,
                ["key"],
                width,
                timeout=_SECONDS,
                anns_field="vector",
                **_FRESH,
            )
        return [[hit.id for hit in hits] for hits in found]

    def passing(self, name: str, expression: str, limit: int) -> list[int]:
        with self._calling() as client:
            found = client.query(name, expression, ["key"], _SECONDS, limit=limit, **_FRESH)
        return [entry["key"] for entry in found]

    def close(self) -> None:
        if self._client:
            self._client.close()

    @contextmanager
    def _calling(self) -> Iterator[MilvusClient]:
        """After a failure, calls fail at once for a moment, so that few requests wait for a dead server."""
        refusal = Unavailable("Milvus cannot be used at present. Try again in a moment.")
        if time.monotonic() < self._resting_until:
            raise refusal
        try:
            self._client = self._client or MilvusClient(self._url, timeout=_QUICK_SECONDS)
            yield self._client
        except (MilvusException, grpc.RpcError) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_LOGS
                logger.error("Milvus failed: %s", " ".join(str(error).split())[:300])
            raise refusal from error
