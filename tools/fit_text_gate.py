"""Fit the linear probe that says which photos to read. The reader itself labels COCO's training photos.

python tools/fit_text_gate.py DATA/coco
"""

import random
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine
from scenewise_models.naming.tables import unit
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.reading.gate import GATE_FILE

PHOTOS, RIDGE, SHARE_READ = 2500, 1.0, 0.11


def amount(text: str) -> float:
    """Rises from 0 to 1 at 20 letters, since a sign is worth more than a stray word."""
    return min(1, np.log1p(sum(map(str.isalpha, text))) / np.log1p(20))


def fit(train: NDArray, texts: list[str], val: NDArray) -> dict[str, NDArray]:
    centred, targets = train - train.mean(0), np.array(list(map(amount, texts)))
    direction = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(train.shape[1]), centred.T @ targets)
    bar = np.quantile(val @ direction, [1 - SHARE_READ])
    return {"direction": direction.astype(np.float32), "bar": bar.astype(np.float32)}


def main(coco: Path) -> None:
    engine = Engine(EngineOptions())
    train, val = (
        [decode(Path(str(photo.path)).read_bytes()) for photo in photos]
        for photos in (random.Random(0).sample(read_coco(coco, "train"), PHOTOS), read_coco(coco, "val"))
    )
    vectors = [
        unit(np.concatenate([engine.backbone.pictures(one.pixels[None]).pooled for one in pictures]))
        for pictures in (train, val)
    ]
    save_file(fit(vectors[0], [engine.reader.read(one.image).text for one in train], vectors[1]), GATE_FILE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
