"""The frozen backbone's output for training texts. Each text goes through it once, whatever asks for it."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.compiling.backbone import TOKEN_TABLE, token_files
from scenewise_models.options import EngineOptions

_TOKENS_KEPT = 24
"""The text GRU trains on a caption's first tokens. Few captions have more."""
_AT_A_TIME = 512


class Texts(NamedTuple):
    table: Tensor
    """The rows of the backbone's token table that these texts use."""
    ids: Tensor
    lengths: Tensor
    pooled: Tensor

    def rows(self, chosen: Tensor | slice) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the inputs of the text encoder: embeddings, lengths and pooled vectors."""
        lengths = self.lengths[chosen]
        return (
            self.table[self.ids[chosen, : int(lengths.max())]].float(),
            lengths,
            self.pooled[chosen].float(),
        )


class TextCache:
    def __init__(
        self,
        path: Path,
        options: EngineOptions,
        encode: Callable[[Sequence[str]], NDArray],
        device: torch.device,
    ) -> None:
        self._path, self._options, self._encode, self._device = path, options, encode, device

    def pooled(self, texts: Sequence[str]) -> Tensor:
        texts = [text.lower() for text in texts]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=600)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS pooled (text TEXT PRIMARY KEY, vector BLOB)")

            def kept(text: str) -> tuple[bytes]:
                return cache.execute("SELECT vector FROM pooled WHERE text = ?", [text]).fetchone()

            new = [text for text in dict.fromkeys(texts) if not kept(text)]
            for start in tqdm(range(0, len(new), _AT_A_TIME), "texts", mininterval=5, disable=not new):
                part = new[start : start + _AT_A_TIME]
                vectors = map(bytes, self._encode(part).astype(np.float16))
                with cache:
                    cache.executemany(
                        "INSERT OR IGNORE INTO pooled VALUES (?, ?)", zip(part, vectors, strict=True)
                    )
            stored = np.frombuffer(bytearray().join(kept(text)[0] for text in texts), np.float16)
        return torch.from_numpy(stored.reshape(-1, BACKBONE_WIDTH)).to(self._device)

    def __call__(self, texts: Sequence[str]) -> Texts:
        tokenizer, table = self._tokens
        ids, lengths = tokenizer.encode(texts)
        used, ids = np.unique(ids[:, :_TOKENS_KEPT], return_inverse=True)
        arrays = table[used], ids, lengths.clip(max=_TOKENS_KEPT)
        return Texts._make([*(torch.from_numpy(one).to(self._device) for one in arrays), self.pooled(texts)])

    @cached_property
    def _tokens(self) -> tuple[Tokenizer, Any]:
        folder = token_files(self._options)
        return Tokenizer(folder), np.load(folder / TOKEN_TABLE, mmap_mode="r")
