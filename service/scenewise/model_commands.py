"""The flags of `train`, `finetune` and `evaluate`."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path

from scenewise import settings
from scenewise_models.evaluation.parts import PARTS


def _train_parser() -> argparse.ArgumentParser:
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
        choices=[
            "detector",
            "relations",
            "semantic",
            "spatial",
            "no-graph",
            "fused-before",
            "fused-after",
            "search",
        ],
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


def _finetune_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scenewise finetune", description="Adapt captions and search to your own captioned photos."
    )
    add = parser.add_argument
    add("folder", type=Path, help="photos, with a metadata.jsonl, a metadata.csv or a COCO captions file")
    add("--out", type=Path, default=Path("finetuned"), help="the new weights folder (default: finetuned)")
    add("--weights", type=Path, help="start from these, not from the shipped ones")
    add("--work", type=Path, help="keep features and checkpoints here, so that a stopped run resumes")
    add("--device", default="auto", help="auto, cpu or cuda[:N]")
    add("--backbone-dir", type=Path, help="a folder with the backbone's files, instead of the download")
    return parser


def _evaluate_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scenewise evaluate",
        description="Score captions, search, objects and relations, through the path that the server runs.",
        epilog="parts:\n" + "\n".join(f"  {name:<18}{part.effect}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="holds the split, and perhaps relations/")
    add("--split", required=True, help="under DATA: a COCO split such as coco/val, or an image folder")
    add("--limit", type=int, metavar="N", help="only the first N photos, which makes search easier")
    add("--queries", type=Path, metavar="FILE", help="also score these: lines of file_name, text, language")
    add("--without", choices=PARTS, action="extend", nargs="+", default=[], metavar="PART", help="switch off")
    add("--json", type=Path, metavar="FILE", help="write the figures, and every caption and scene, here")

    settings.add_flags(parser, only=settings.ENGINE_SETTINGS)
    return parser


def train(argv: list[str]) -> None:
    flags = _train_parser().parse_args(argv)
    from scenewise_models.training.command import TrainOptions, train

    logging.basicConfig(format="%(message)s")
    logging.getLogger("scenewise_models").setLevel(logging.INFO)
    train(TrainOptions(**vars(flags)))


def finetune(argv: list[str]) -> None:
    flags = _finetune_parser().parse_args(argv)
    from scenewise_models.training.finetune_command import finetune

    finetune(**vars(flags))


def evaluate(argv: list[str]) -> None:
    flags = _evaluate_parser().parse_args(argv)
    from scenewise.inference import engine_options
    from scenewise_models.evaluation.command import EvaluateOptions, evaluate

    asked = EvaluateOptions(**{field.name: getattr(flags, field.name) for field in fields(EvaluateOptions)})
    evaluate(asked, engine_options(settings.from_flags(flags)))
