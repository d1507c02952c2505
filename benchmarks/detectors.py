"""Time `fast` against `detr`, in turn, from a decoded 640 px photo to its vector, objects and caption."""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.timing import in_turn, latencies
from benchmarks.workload import Workload
from scenewise_models.engine import Engine
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detectors", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds coco/")
    parser.add_argument("--photos", type=int, default=12, help="in each of three rounds (default: 12)")
    parser.add_argument("--detr-size", type=int, default=EngineOptions().detr_size)
    flags = parser.parse_args()
    files = Workload(flags.data).web_jpegs(flags.photos)
    options = EngineOptions(device="cpu", threads=1, detr_size=flags.detr_size)
    measures = {
        name: partial(_milliseconds, Engine(options.model_copy(update={"detector": name})), files)
        for name in ("fast", "detr")
    }
    for name, milliseconds in in_turn(measures, 3).items():
        print(f"{name}: {milliseconds:.0f} ms a photo on one thread")


def _milliseconds(engine: Engine, files: list[bytes]) -> float:
    return median(latencies(engine.analyse, [[decode(data, engine.picture_side)] for data in files]))


if __name__ == "__main__":
    main()
