"""A request's picture file is hashed once and decoded once, however many stages need it."""

import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from scenewise_models.pictures.decoding import Picture

_hashers = ThreadPoolExecutor(2, "hashing")
"""The event loop's own threads may all be waiting for the database, which a caption does not need."""


@dataclass
class PictureFile:
    data: bytes
    content_hash: str
    side: int
    """It is decoded at this size, by the first stage that finds no result in the cache."""
    picture: Picture | None = None

    @staticmethod
    async def of(data: bytes, side: int) -> "PictureFile":
        return PictureFile(data, await hash_content(data), side)


async def hash_content(data: bytes) -> str:
    if len(data) < 1_000_000:  # Hashing this much takes less time than handing it to a thread.
        return hashlib.sha256(data).hexdigest()
    return (await asyncio.wrap_future(_hashers.submit(hashlib.sha256, data))).hexdigest()
