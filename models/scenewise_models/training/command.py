"""What `scenewise train` does."""

import random
from dataclasses import dataclass
from pathlib import Path

from scenewise_models.backbone.source import BACKBONE
from scenewise_models.compiling.export_backbone import export_backbone
from scenewise_models.compiling.export_heads import export_heads
from scenewise_models.data.coco import read_coco
from scenewise_models.data.photos import Photo
from scenewise_models.networks.captioner import GRAPHS_OF_KIND
from scenewise_models.training.ablations import caption_ablations, search_ablations
from scenewise_models.training.core.corpus import Corpus
from scenewise_models.training.core.features import read_pixels, training_device
from scenewise_models.training.core.recipe import Recipe
from scenewise_models.training.run import Run
from scenewise_models.training.scene.stages import SceneStages

_CALIBRATION_PHOTOS = 96


@dataclass(frozen=True)
class TrainOptions:
    """The flags of `scenewise train`. Exactly one of `out`, `only`, `ablate` and `backbone_out` is given."""

    data: Path
    work: Path
    out: Path | None
    only: str | None
    ablate: str | None
    backbone_out: Path | None
    leave_out: list[str]
    validate_on: list[Path]
    lexicon: Path | None
    effort: float
    set: list[str]
    photos: int | None
    limit: int | None
    device: str
    backbone_dir: Path | None


def _export_backbone(photos: list[Photo], backbone_dir: Path | None, out: Path) -> None:
    captioned = [photo for photo in photos if photo.captions]
    sample = random.Random(0).sample(captioned, min(len(captioned), _CALIBRATION_PHOTOS))
    pixels = read_pixels(sample)
    export_backbone(BACKBONE.locate(backbone_dir), out, pixels, [photo.captions[0] for photo in sample])


def train(options: TrainOptions) -> None:
    recipe, device = (
        Recipe().with_effort(options.effort).with_settings(options.set),
        training_device(options.device),
    )
    corpus = Corpus.read(options.data, options.leave_out, options.validate_on, options.photos, options.limit)
    stages = SceneStages(corpus, recipe, options.work, options.backbone_dir, device)
    if options.backbone_out:
        return _export_backbone(corpus.train, options.backbone_dir, options.backbone_out)
    if options.only in ("detector", "relations"):
        return getattr(stages, options.only)
    run = Run(corpus, recipe, stages.encoder, options.lexicon)
    if options.ablate:
        photos = read_coco(options.data / "coco", options.ablate)[: options.limit]
        print(caption_ablations(run, photos), search_ablations(run.search, photos), sep="\n\n")
    elif options.only in GRAPHS_OF_KIND:
        run.captions.captioner(options.only)
    elif options.only == "search":
        run.search.models()
    elif options.out:
        run.save(options.out)
        export_heads(options.out)
        print(f"Wrote {options.out}. Serve it with: scenewise serve --weights {options.out}")
