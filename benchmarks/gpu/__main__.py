"""Checks a GPU machine: its results against the CPU's in fp32, then its speed beside transformers'.

It needs the `train` extra, and no web server. It fails where the results disagree. Where the backbone can
be neither found nor downloaded, seeded random weights stand in for it, and the report says so.
"""

import sys
import tempfile
from pathlib import Path

import click
import transformers

from benchmarks.gpu import agreement, speed, stand_in
from benchmarks.table import HEADER
from benchmarks.workload import Workload
from scenewise.cli.flags import with_settings
from scenewise.settings import EngineSettings, PipelineSettings
from scenewise_models.backbone import source
from scenewise_models.engine import Engine
from scenewise_models.errors import ModelsError, SetupError
from scenewise_models.evaluation.splits import read_split
from scenewise_models.runtime.selection import open_runtime


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--photos", type=click.IntRange(2), default=1000, help="how many of coco/test (default: 1000)")
@with_settings(PipelineSettings, only=("batch_size", *EngineSettings.model_fields))
def main(settings: PipelineSettings, data: Path, photos: int) -> None:
    device = "cuda" if settings.device == "auto" else settings.device
    chosen = settings.model_copy(update={"cache_mb": 0, "redis_url": None, "device": device})
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with tempfile.TemporaryDirectory(prefix="scenewise-gpu-") as scratch:
            _check(chosen, data, photos, Path(scratch))
    except ModelsError as error:
        sys.exit(" ".join(str(error).split()))


def _check(options: PipelineSettings, data: Path, count: int, scratch: Path) -> None:
    open_runtime(options)  # A missing GPU should fail before any download.
    photos = read_split(data, "coco/test", count).photos
    references = [photo.captions for photo in photos]
    files = Workload(data).web_jpegs(count)
    try:
        backbone, random = source.BACKBONE.locate(options.backbone_dir), False
    except SetupError as error:
        if options.backbone_dir:
            raise
        print(" ".join(str(error).split()), file=sys.stderr)
        backbone, random = stand_in.install_backbone(scratch / "backbone", references), True
        options = options.model_copy(update={"backbone_dir": backbone, "cache_dir": scratch / "cache"})

    engine = Engine(options)
    weights = "SEEDED RANDOM backbone weights, so the captions mean nothing" if random else "the real weights"
    print(
        f"{engine.device} in {engine.precision}, on {options.runtime}, with the detector {options.detector}"
    )
    print(f"and {weights}; {len(files)} photos.\n")

    on_cpu = Engine(options.model_copy(update={"device": "cpu", "precision": "fp32"}))
    found = agreement.compare(engine, on_cpu, files, references)
    del on_cpu
    print(found, flush=True)
    if not found.holds:
        sys.exit("The results differ from the CPU's. Try --precision fp32, or the other --runtime.")
    print(f"\n{HEADER}", *speed.lines(engine, options, backbone, files), sep="\n")


if __name__ == "__main__":
    main()
