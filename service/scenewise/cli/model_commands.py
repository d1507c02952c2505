"""The flags of `train`, `finetune` and `evaluate`, whose work is done by the models package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click import argument, command, option

from scenewise.cli.flags import with_settings
from scenewise.errors import StartupError
from scenewise.settings import EngineSettings
from scenewise_models.evaluation.parts import PARTS

_ABLATIONS = ("no-graph", "fused-before", "fused-after")
_STAGES = ("detector", "relations", "semantic", "spatial", "search", *_ABLATIONS)
# click does not rewrap a paragraph that begins with \b.
_PARTS_HELP = "\b\nParts:\n" + "\n".join(f"  {name:<18}{part.effect}" for name, part in PARTS.items())
_training_settings = with_settings(EngineSettings, only=("device", "backbone_dir"))


@contextmanager
def _needs_extra(extra: str) -> Iterator[None]:
    # torch's threads otherwise spin, which slows training many times over when a core is shared.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        yield
    except ModuleNotFoundError as error:
        if not error.name or error.name.startswith("scenewise"):
            raise
        message = f"This needs {error.name}, which is missing. In the checkout, run: pip install '.[{extra}]'"
        raise StartupError(message) from error


@command()
@argument("data", type=Path)
@option("--work", type=Path, required=True, help="where features and checkpoints are kept")
@option("--out", type=Path, help="the weights folder to write, for `scenewise serve --weights`")
@option("--only", type=click.Choice(_STAGES), help="train one model; several may run at once")
@option("--ablate", metavar="SPLIT", help="train the ablations and report them on this COCO split")
@option("--backbone-out", type=Path, help="write the backbone's graphs and int8 statistics here")
@option("--leave-out", multiple=True, metavar="SET", help="a set of relations or sentences, or photoless")
@option("--lexicon", type=Path, help="compute the names from this folder's lexicon/ and kinds.txt")
@option("--validate-on", multiple=True, type=Path, help="an image folder on which search must stay good")
@option("--effort", default=1.0, help="the share of the full schedule to train for")
@option("--set", multiple=True, metavar="NAME=VALUE", help="such as captions.steps=500, or seed=1")
@option("--photos", type=int, help="train on only this many photos, the most useful ones")
@option("--limit", type=int, help="use only this many images of each set")
@_training_settings
def train_command(settings: EngineSettings, **flags: Any) -> None:
    """DATA holds coco/ and relations/. Run it again to resume."""
    if sum(flags[goal] is not None for goal in ("out", "only", "ablate", "backbone_out")) != 1:
        raise click.UsageError("Give exactly one of --out, --only, --ablate and --backbone-out")
    with _needs_extra("train"):
        from scenewise_models.training.command import TrainOptions, train

        train(TrainOptions(**flags, device=settings.device, backbone_dir=settings.backbone_dir))


@command()
@argument("folder", type=Path)
@option("--out", type=Path, default="finetuned", help="the new weights folder (default: finetuned)")
@option("--weights", type=Path, help="start from these weights, not from the shipped ones")
@option("--work", type=Path, help="keep features and checkpoints here, so that a stopped run resumes")
@_training_settings
def finetune_command(settings: EngineSettings, **flags: Any) -> None:
    """FOLDER holds the photos, and a metadata.jsonl, a metadata.csv or a COCO captions file."""
    with _needs_extra("train"):
        from scenewise_models.training.finetune_command import finetune

        finetune(**flags, device=settings.device, backbone_dir=settings.backbone_dir)


@command(epilog=_PARTS_HELP)
@argument("data", type=Path)
@option("--split", required=True, help="under DATA: a COCO split such as coco/val, or an image folder")
@option("--limit", type=int, help="only the first so many photos, which makes search easier")
@option("--queries", type=Path, help="also score these: JSON Lines of file_name, text and language")
@option("--without", type=click.Choice(PARTS), multiple=True, metavar="PART", help="switch a part off")
@option("--json", type=Path, help="write the figures, and every caption and scene, to this file")
@with_settings(EngineSettings)
def evaluate_command(settings: EngineSettings, **flags: Any) -> None:
    """It runs the code that the server runs. DATA holds the split, and perhaps relations/."""
    with _needs_extra("evaluate"):
        from scenewise_models.evaluation.command import EvaluateOptions, evaluate

        evaluate(EvaluateOptions(**flags), settings)
