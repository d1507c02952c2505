"""Trains the papers' ablations on one budget each, and reports them with bootstrap intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from scenewise_models.data.photos import Photo
from scenewise_models.networks.captioner import GRAPHS_OF_KIND
from scenewise_models.networks.vsrn import PARTS
from scenewise_models.training.run import Run

_RESAMPLES = 2000


def _interval(per_photo: Tensor, sign: str = "") -> str:
    """Formats the mean, and its 95% interval over resampled photos."""
    draws = torch.randint(
        len(per_photo), (_RESAMPLES, len(per_photo)), generator=torch.Generator().manual_seed(0)
    )
    low, high = per_photo.cpu()[draws].mean(1).quantile(torch.tensor([0.025, 0.975])).tolist()
    return f"{per_photo.mean():{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def _table(metric: str, rows: Mapping[str, Tensor]) -> Iterator[str]:
    base_name, base = next(iter(rows.items()))
    yield f"| Model | {metric} | Against {base_name} |\n|---|---|---|"
    for name, scores in rows.items():
        yield f"| {name} | {_interval(scores)} | {'' if scores is base else _interval(scores - base, '+')} |"


def _plot(scores: Mapping[float, Tensor]) -> Iterator[str]:
    """Plots the scores in Mermaid, which Markdown viewers draw."""
    yield "\n```mermaid\nxychart-beta"
    yield f'  x-axis "alpha, from spatial to semantic" {list(scores)}\n  y-axis "CIDEr-D"'
    yield f"  line {[round(float(one.mean()), 1) for one in scores.values()]}\n```"


def caption_ablations(run: Run, photos: list[Photo]) -> str:
    """The models are compared after cross-entropy training only, and without grounding."""
    validator = run.validator(photos)
    models = {kind: run.captioner(kind, tuned=False) for kind in ("no-graph", *GRAPHS_OF_KIND)}
    rows = {kind: validator.scores(validator.search([model])) for kind, model in models.items()}
    branches = models["semantic"], models["spatial"]
    fused = {
        alpha: validator.scores(validator.search(branches, alpha)) for alpha in (0.1, 0.3, 0.5, 0.7, 0.9)
    }
    # Any two models do better together. This tells a second graph's gain from a second model's.
    control = validator.scores(validator.search([models["no-graph"], models["spatial"]]))
    rows |= {"late fusion": fused[0.5], "late fusion of no-graph and spatial": control}
    return "\n".join(
        [*_table("CIDEr-D", rows), *_plot({0.0: rows["spatial"], **fused, 1.0: rows["semantic"]})]
    )


def search_ablations(run: Run, photos: list[Photo]) -> str:
    gallery = run.encoder.gallery(photos)
    ranks = {"backbone": gallery.backbone_ranks()}
    for count, part in enumerate(PARTS, start=1):
        vsrn = run.vsrn(PARTS[:count], replace(run.recipe.search, generation=0.0))
        ranks[f"+ {part}"] = gallery.ranks(vsrn.pictures(gallery.scenes), vsrn.texts(gallery.texts))
    vsrn, hubness = run.search()
    pictures, texts = vsrn.pictures(gallery.scenes), vsrn.texts(gallery.texts)
    ranks["+ generation loss"] = gallery.ranks(pictures, texts)
    ranks["+ hubness"] = gallery.ranks(hubness(pictures), texts)
    queries = gallery.photo_of.bincount()
    rows = {
        name: 100 * gallery.photo_of.bincount((one == 1).float()).float() / queries
        for name, one in ranks.items()
    }
    return "\n".join(_table("Text-to-image R@1", rows))
