"""One-off commands are timed from their start to their exit, in turn with those of another checkout."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.synthetic import COLLECTION
from benchmarks.table import Line, compared
from benchmarks.timing import milliseconds, take_turns

THIS_CHECKOUT = Path(__file__).parents[1]
ROUNDS = 5
_WRITE_COLLECTION = """
import pathlib, sys, numpy
from benchmarks.synthetic import write_collection
from scenewise_models.model_ids import search_id
from scenewise_models.manifest import SHIPPED_WEIGHTS
real = numpy.load(sys.argv[2])
write_collection(pathlib.Path(sys.argv[1]), search_id(SHIPPED_WEIGHTS), real, int(sys.argv[3]), real[:1])
"""
"""The other checkout writes its own collection, since its schema or its models may differ."""


def commands(bench: Bench) -> Iterator[Line]:
    scratch, other = bench.folder(), bench.options.checkout
    (photo := scratch / "photo.jpg").write_bytes(bench.workload.web_jpegs(1)[0])
    np.save(real := scratch / "real.npy", bench.real_vectors)
    python = partial(_python, scratch / "bytecode")

    def line(work: str, *command: object, size: int = 0) -> Line:
        folders = {THIS_CHECKOUT: bench.collection(size).data_dir if size else bench.folder()}
        if other:
            folders[other] = bench.folder()
            if size:
                python(other, "-c", _WRITE_COLLECTION, folders[other], real, size)
        runs = [partial(python, at, "-m", "scenewise", *command, "--data-dir", folders[at]) for at in folders]
        # The first round compiles the bytecode, as an install would have.
        ours, *theirs = take_turns(dict(enumerate(runs)), 1 + bench.count(ROUNDS)).values()
        if not other:
            return Line(work, "s", float(np.median(ours[1:])))
        return compared(work, "s", ours[1:], f"the checkout {other.name}", theirs[0][1:])

    yield line("`caption` of one 640 px JPEG", "caption", photo)
    for size in (bench.count(1000), bench.count(100_000)):
        command = "search", *bench.workload.queries(1), "--collection", COLLECTION
        yield line(f"`search` over {size:,} photos", *command, size=size)


def _python(bytecode: Path, checkout: Path, *arguments: object) -> float:
    """Run Python on a checkout's packages, and return the seconds that it took."""
    packages = os.pathsep.join(str(checkout.resolve() / name) for name in ("service", "models", "weights"))
    variables = {"PYTHONPATH": packages, "PYTHONPYCACHEPREFIX": str(bytecode), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, cwd=checkout, env=os.environ | variables, capture_output=True, check=True)
    return milliseconds(run, [sys.executable, *map(str, arguments)]) / 1000
