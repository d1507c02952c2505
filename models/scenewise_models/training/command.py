"""`scenewise train`."""

import argparse
import logging
import random
from pathlib import Path

from scenewise_models.backbone.source import locate
from scenewise_models.data.coco import read_coco
from scenewise_models.data.photos import Photo
from scenewise_models.networks.captioner import GRAPHS_OF_KIND
from scenewise_models.training.ablations import caption_ablations, search_ablations
from scenewise_models.training.corpus import Corpus
from scenewise_models.training.features import read_pixels, training_device
from scenewise_models.training.perception import Perception
from scenewise_models.training.recipe import Recipe
from scenewise_models.training.run import Run

_CALIBRATION_PHOTOS, _CALIBRATION_CAPTIONS = 32, 128


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scenewise train",
        description="Train every weight that scenewise serves. Run it again to resume.",
    )
    add = parser.add_argument
    add("data", type=Path, help="a folder with coco/ and relations/")
    add("--work", type=Path, required=True, help="where features and checkpoints are kept")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, help="the weights folder to write, for `scenewise serve --weights`")
    goal.add_argument(
        "--only",
        choices=["detector", "relations", *GRAPHS_OF_KIND, "search"],
        help="train one model, into the work folder; several may run at once",
    )
    goal.add_argument(
        "--ablate", metavar="SPLIT", help="train the ablations and report them on this COCO split"
    )
    goal.add_argument(
        "--backbone-out", type=Path, help="write the backbone's weightless graphs and int8 statistics here"
    )
    add("--leave-out", action="append", default=[], metavar="SET", help="a relation set, or photoless")
    add(
        "--validate-on",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="an image folder from another domain, on which search must stay good",
    )
    add("--effort", type=float, default=1.0, help="the share of the full schedule to train for")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="such as captions.steps=500, or seed=1",
    )
    add("--photos", type=int, help="train on only this many photos, the most useful ones")
    add("--limit", type=int, help="use only this many images of each set")
    add("--device", default="auto", help="auto, cpu or cuda[:N]")
    add("--backbone-dir", type=Path, help="a folder with the backbone's files, instead of the download")
    return parser


def _export_backbone(photos: list[Photo], backbone_dir: Path | None, out: Path) -> None:
    from scenewise_models.backbone.export import export

    sample = random.Random(0).sample(photos, min(len(photos), _CALIBRATION_CAPTIONS))
    pixels = read_pixels(sample[:_CALIBRATION_PHOTOS])
    export(locate(backbone_dir), out, pixels, [photo.captions[0] for photo in sample])


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    recipe, device = (
        Recipe().with_effort(options.effort).with_settings(options.set),
        training_device(options.device),
    )
    corpus = Corpus.read(options.data, options.leave_out, options.validate_on, options.photos, options.limit)
    perception = Perception(corpus, recipe, options.work, options.backbone_dir, device)
    run = Run(perception)
    if options.backbone_out:
        _export_backbone(corpus.train, options.backbone_dir, options.backbone_out)
    elif options.ablate:
        photos = read_coco(options.data / "coco", options.ablate)[: options.limit]
        print(caption_ablations(run, photos), search_ablations(run, photos), sep="\n\n")
    elif options.only in GRAPHS_OF_KIND:
        run.captioner(options.only)
    elif options.only == "search":
        run.search()
    elif options.only:
        getattr(perception, options.only)
    else:
        from scenewise_models.export import export

        run.save(options.out)
        export(options.out)
        print(f"Wrote {options.out}. Serve it with: scenewise serve --weights {options.out}")
