"""Computes a names folder from the lexicon. Nothing in it is learned for any single name."""

import shutil
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from safetensors.numpy import save_file

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.backbone.source import BACKBONE
from scenewise_models.backbone.towers import PictureTower
from scenewise_models.compiling.export_heads import export_naming
from scenewise_models.data.photos import Photo
from scenewise_models.naming.kinds import KindClassifier, wordings
from scenewise_models.naming.lexicon import Lexicon, indefinite_article
from scenewise_models.naming.tables import (
    TABLES_FILE,
    Floats,
    NameTables,
    prompt,
    quantised,
    read_kinds,
    unit,
)
from scenewise_models.networks.boxes import pool_under
from scenewise_models.training.captions.pointers import spans
from scenewise_models.training.core.features import CpuBackbone, GpuBackbone, PhotoFeatures

_PHOTOS_BELOW_EACH_BAR = 0.999
_CLUSTERS, _CLUSTER_ROUNDS = 256, 10
_PHOTOS_FOR_BOXES, _BOXES_EACH, _RIDGE = 2000, 8, 100.0


@torch.no_grad()
def write_names(
    folder: Path,
    sources: Path,
    backbone: CpuBackbone | GpuBackbone,
    photos: Sequence[Photo],
    captions: Sequence[str],
) -> None:
    """`sources` holds the lexicon and the kinds. `photos` and `captions` are the training set's."""
    for source in sources.rglob("*.txt"):
        (folder / source.relative_to(sources)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / source.relative_to(sources))
    lexicon, kinds, features = Lexicon.load(folder), read_kinds(folder), backbone.photos(photos)
    pictures = unit(features.pooled.numpy(force=True))
    names = unit(backbone.texts.pooled(list(map(prompt, lexicon.names))).float().numpy(force=True))
    described = [f"{indefinite_article(wording)} {wording}." for _, wording in wordings(kinds)]
    kind_vectors = unit(backbone.texts.pooled(described).float().numpy(force=True))
    said = [span.name for caption in captions for span in spans(caption, lexicon) if span.name is not None]
    tables = NameTables(
        lexicon,
        kinds,
        *quantised(names - names.mean(0)),
        mean_name=names.mean(0),
        mean_picture=pictures.mean(0),
        mentions=np.bincount(said, minlength=len(lexicon)).astype(np.float32),
        kind_vectors=kind_vectors - kind_vectors.mean(0),
        kind_bars=np.zeros(0, np.float32),
        familiar=_cluster_centres(unit(pictures - pictures.mean(0))),
    )
    classifier = KindClassifier(tables)
    logits = [classifier.scores(picture)[0] for picture in pictures]
    tables = replace(tables, kind_bars=np.quantile(logits, _PHOTOS_BELOW_EACH_BAR, axis=0).astype(np.float32))
    arrays = {field.name: getattr(tables, field.name) for field in fields(tables)[2:]}
    arrays |= {name: arrays[name].astype(np.float16) for name in ("kind_vectors", "familiar")}
    arrays["box.weight"], arrays["box.bias"] = _box_map(backbone, features)
    save_file(arrays, folder / TABLES_FILE)
    export_naming(folder)


def _cluster_centres(pictures: Floats) -> Floats:
    """Runs spherical k-means."""
    centres = pictures[torch.randperm(len(pictures))[:_CLUSTERS].numpy()]
    for _ in range(_CLUSTER_ROUNDS):
        sums = np.zeros_like(centres)
        np.add.at(sums, (pictures @ centres.T).argmax(1), pictures)
        centres = unit(sums)
    return centres


def _box_map(backbone: CpuBackbone | GpuBackbone, features: PhotoFeatures) -> tuple[NDArray, NDArray]:
    """Fits a linear layer to what the backbone's pooling head makes of the mean token of random boxes."""
    means, count = [], len(features.pooled)
    for rows in torch.randperm(count, device=features.pooled.device)[:_PHOTOS_FOR_BOXES].split(64):
        centres, halves = torch.rand(2, len(rows), _BOXES_EACH, 2, device=rows.device)
        boxes = torch.cat([centres - 0.05 - 0.3 * halves, centres + 0.05 + 0.3 * halves], -1).clamp(0, 1)
        means.append(pool_under(features(rows).tokens[..., -BACKBONE_WIDTH:], boxes).flatten(0, 1).cpu())
    x = torch.cat(means)
    y = F.normalize(
        PictureTower.load(BACKBONE.locate(backbone.options.backbone_dir)).pool(x[:, None])[0], dim=-1
    )
    spread, mean = torch.std_mean(x, dim=0)
    x = (x - mean) / spread
    weight = (
        torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(BACKBONE_WIDTH), x.T @ (y - y.mean(0)))
        / spread[:, None]
    )
    # The output is normalised, so its scale is free. This one suits half precision.
    return (100 * weight.T).contiguous().half().numpy(), (100 * (y.mean(0) - mean @ weight)).half().numpy()
