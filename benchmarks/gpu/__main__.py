"""Checks a GPU machine: its results against the CPU's in fp32, then its speed beside transformers'.

It needs the `train` extra, and no web server. It fails where the results disagree. Where the backbone can
be neither found nor downloaded, seeded random weights stand in for it, and the report says so.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import transformers

from benchmarks.gpu import agreement, speed, stand_in
from benchmarks.table import HEADER
from benchmarks.workload import Workload
from scenewise import settings
from scenewise.inference import engine_options
from scenewise_models.backbone import source
from scenewise_models.engine import Engine
from scenewise_models.errors import ModelsError, SetupError
from scenewise_models.evaluation.splits import read_split
from scenewise_models.runtime.selection import open_runtime


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds coco/")
    parser.add_argument("--photos", type=int, default=1000, help="how many of coco/test (default: 1000)")
    settings.add_flags(parser, only=("batch_size", *settings.ENGINE_SETTINGS))
    flags = parser.parse_args(argv)
    if flags.photos < 2:
        parser.error("--photos must be at least 2")
    chosen = settings.from_flags(flags)
    chosen = replace(chosen, cache_mb=0, device="cuda" if chosen.device == "auto" else chosen.device)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with tempfile.TemporaryDirectory(prefix="scenewise-gpu-") as scratch:
            _check(chosen, flags.data, flags.photos, Path(scratch))
    except ModelsError as error:
        sys.exit(" ".join(str(error).split()))


def _check(chosen: settings.Settings, data: Path, count: int, scratch: Path) -> None:
    options = engine_options(chosen)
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
    print(f"\n{HEADER}", *speed.lines(engine, chosen, backbone, files), sep="\n")


if __name__ == "__main__":
    main()
