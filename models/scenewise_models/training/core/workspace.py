"""The work folder: what makes training resumable.

Each stage has a folder named for everything that its result depends on. A changed setting or input
therefore never meets a stale result, and stages that it does not touch are reused.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from torch import nn
from tqdm import tqdm

from scenewise_models.networks.heads import load_weights, save_weights

Network = TypeVar("Network", bound=nn.Module)


def stage_key(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Stage:
    """Several processes may share a work folder: the first to reach a stage runs it, and the rest wait."""

    name: str
    folder: Path
    seed: int

    @classmethod
    def at(cls, work: Path, name: str, seed: int, *inputs: object) -> "Stage":
        return cls(name, work / f"{name}-{stage_key(seed, *inputs)}", seed)

    def then(self, name: str, *inputs: object) -> "Stage":
        """Returns a stage that depends on this one and on `inputs`."""
        return Stage.at(self.folder.parent, name, self.seed, self.folder.name, *inputs)

    def reseed(self, step: int) -> None:
        """Randomness follows from the seed and the step alone, so a resumed run equals an unbroken one."""
        torch.manual_seed(int(stage_key(self.seed, self.name, step), 16))

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "lock")

    def network(
        self, build: Callable[[], Network], train: Callable[[Network], None], device: torch.device
    ) -> Network:
        """Returns the network that `train(network)` gives, as it is after being stored in half precision."""
        self.reseed(-1)
        network, path = build().to(device), self.folder / "weights.safetensors"
        with self._lock():
            if not path.exists():
                self.reseed(-2)
                train(network)
                save_weights(network, path)
        load_weights(network, path)
        return network.requires_grad_(False)

    def files(self, write: Callable[[Path], None]) -> Path:
        """Returns the folder that `write(folder)` fills."""
        with self._lock():
            if not (self.folder / "files").exists():
                self.reseed(-2)
                write(self.folder / "partial")
                (self.folder / "partial").rename(self.folder / "files")
        return self.folder / "files"

    def arrays(
        self, rows: int, batch: int, compute: Callable[[range], Mapping[str, NDArray]]
    ) -> dict[str, NDArray]:
        """Returns memory-mapped arrays of `rows` rows, filled by `compute`, a batch at a time."""
        progress = self.folder / "rows"
        with self._lock():
            done = int(progress.read_text()) if progress.exists() else 0
            with tqdm(desc=self.name, total=rows, initial=done, mininterval=5, disable=done == rows) as bar:
                for start in range(done, rows, batch):
                    chosen = range(start, min(start + batch, rows))
                    # Forked, so that a caller's randomness does not depend on what was already cached.
                    with torch.no_grad(), torch.random.fork_rng():
                        self.reseed(start)
                        computed = compute(chosen)
                    for name, values in computed.items():
                        mode, shape = "r+" if start else "w+", (rows, *values.shape[1:])
                        stored = np.lib.format.open_memmap(
                            self.folder / f"{name}.npy", mode, values.dtype, shape
                        )
                        stored[chosen.start : chosen.stop] = values
                    progress.with_suffix(".partial").write_text(str(chosen.stop))
                    progress.with_suffix(".partial").replace(progress)
                    bar.update(len(chosen))
        return {path.stem: np.load(path, mmap_mode="c") for path in self.folder.glob("*.npy")}
