"""Trains the papers' ablations on one budget each, and reports them with bootstrap intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from scenewise_models.data.photos import Photo
from scenewise_models.networks.captioner import GRAPHS_OF_KIND
from scenewise_models.networks.vsrn import PARTS
from scenewise_models.scene.scene_graphs import BRANCHES
from scenewise_models.training.captions.validation import HeldOut, torch_writer
from scenewise_models.training.run import Run
from scenewise_models.training.search.stages import SearchStages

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
    """The models are compared after cross-entropy training only, and no caption is shortened."""
    stages, held_out = run.captions, HeldOut(photos, run.captions.maker)
    models = {kind: stages.captioner(kind, tuned=False) for kind in ("no-graph", *GRAPHS_OF_KIND)}

    def scores(*kinds: str, alpha: float = 0.5) -> Tensor:
        writer = torch_writer(
            [models[kind] for kind in kinds], run.manifest(), stages.grounding, stages.maker.tables
        )
        return held_out.scores(writer, alpha)

    rows = {kind: scores(kind) for kind in models}
    fused = {alpha: scores(*BRANCHES, alpha=alpha) for alpha in (0.1, 0.3, 0.5, 0.7, 0.9)}
    # Any two models do better together. This tells a second graph's gain from a second model's.
    control = scores("no-graph", "spatial")
    rows |= {"late fusion": fused[0.5], "late fusion of no-graph and spatial": control}
    return "\n".join(
        [*_table("CIDEr-D", rows), *_plot({0.0: rows["spatial"], **fused, 1.0: rows["semantic"]})]
    )


def search_ablations(run: SearchStages, photos: list[Photo]) -> str:
    gallery = run.encoder.gallery(photos)
    ranks = {"backbone": gallery.backbone_ranks()}
    for count, part in enumerate(PARTS, start=1):
        vsrn = run.vsrn(PARTS[:count], replace(run.recipe.search, generation=0.0))
        ranks[f"+ {part}"] = gallery.ranks(vsrn.pictures(gallery.scenes), vsrn.texts(gallery.texts))
    vsrn, hubness = run.models()
    pictures, texts = vsrn.pictures(gallery.scenes), vsrn.texts(gallery.texts)
    ranks["+ generation loss"] = gallery.ranks(pictures, texts)
    ranks["+ hubness"] = gallery.ranks(hubness(pictures), texts)
    queries = gallery.photo_of.bincount()
    rows = {
        name: 100 * gallery.photo_of.bincount((one == 1).float()).float() / queries
        for name, one in ranks.items()
    }
    return "\n".join(_table("Text-to-image R@1", rows))
