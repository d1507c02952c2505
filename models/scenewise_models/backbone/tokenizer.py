"""Text to the token ids that the text tower reads, by the backbone's byte-pair encoding.

The `tokenizers` library gives the same ids, but takes a second and 200 MB to read the 580,000 merges. Here
they are sorted arrays, which are searched as they lie.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from scenewise_models.backbone.sizes import TEXT_LENGTH
from scenewise_models.backbone.source import TOKENIZER_FILE

PAD_ID, _END_ID = 0, 1
_TABLES_FILE = "tokenizer.safetensors"


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        """`folder` holds what `write_tables` wrote, or else the hub's file, which is slow to read."""
        tables = load_file(folder / _TABLES_FILE) if (folder / _TABLES_FILE).exists() else _tables(folder)
        self._whole, self._letters, self._bytes = json.loads(tables["start"].tobytes())
        self._whole_token = re.compile(f"({'|'.join(map(re.escape, sorted(self._whole, reverse=True)))})")
        self._pairs, self._merges = tables["pairs"].data, tables["merges"]
        self._merge_of = lru_cache(16_384)(self._find_merge)

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns padded ids [n, 64], and how many of each row are real [n], the end token included."""
        ids = np.full((len(texts), TEXT_LENGTH), PAD_ID, np.int64)
        lengths = np.zeros(len(texts), np.int64)
        for row, text in enumerate(texts):
            real = [*islice(self._ids(text.lower()), TEXT_LENGTH - 1), _END_ID]
            ids[row, : len(real)] = real
            lengths[row] = len(real)
        return ids, lengths

    def _ids(self, text: str) -> Iterator[int]:
        """Tokens such as <pad> are taken whole. A letter with no token of its own is spelt in bytes."""
        for piece in self._whole_token.split(text):
            if piece in self._whole:
                yield self._whole[piece]
                continue
            ids: list[int] = []
            for letter in piece.replace(" ", "▁"):
                known = self._letters.get(letter)
                ids += [self._bytes[byte] for byte in letter.encode()] if known is None else [known]
            yield from self._merged(ids)

    def _merged(self, ids: list[int]) -> list[int]:
        """Joins neighbours until none can be joined: the lowest rank first, and of equals the leftmost."""
        tokens = dict(enumerate(ids))
        before, after = list(range(-1, len(ids))), list(range(1, len(ids) + 1))
        waiting: list[tuple[int, int, int, tuple[int, int]]] = []

        def offer(left: int) -> None:
            if left in tokens and after[left] in tokens:
                pair = tokens[left], tokens[after[left]]
                if merge := self._merge_of(*pair):
                    heappush(waiting, (merge[0], left, merge[1], pair))

        for place in range(len(ids)):
            offer(place)
        while waiting:
            _, left, joined, pair = heappop(waiting)
            if (tokens.get(left), tokens.get(right := after[left])) == pair:
                del tokens[right]
                tokens[left], after[left], before[after[right]] = joined, after[right], left
                offer(before[left])
                offer(left)
        return list(tokens.values())

    def _find_merge(self, left: int, right: int) -> list[int] | None:
        """Returns the pair's rank and the token that it becomes."""
        row = bisect_left(self._pairs, pair := left << 32 | right, hi=len(self._pairs) - 1)
        return self._merges[row].tolist() if self._pairs[row] == pair else None


def write_tables(source: Path, folder: Path) -> None:
    save_file(_tables(source), folder / _TABLES_FILE)


def _tables(source: Path) -> dict[str, NDArray]:
    described = json.loads((source / TOKENIZER_FILE).read_bytes())
    ids, merges = described["model"]["vocab"], described["model"]["merges"]
    pairs = np.array([ids[left] << 32 | ids[right] for left, right in merges], np.int64)
    joined, ranks = np.array([ids[left + right] for left, right in merges]), np.argsort(pairs)
    start = (
        {token["content"]: token["id"] for token in described["added_tokens"]},
        {token: number for token, number in ids.items() if len(token) == 1},
        [ids.get(f"<0x{byte:02X}>") for byte in range(256)],
    )
    return {
        "start": np.frombuffer(json.dumps(start).encode(), np.uint8),
        "pairs": pairs[ranks],
        "merges": np.stack([ranks, joined[ranks]], 1).astype(np.int32),
    }
