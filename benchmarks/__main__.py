"""Time scenewise through HTTP with its cache off, time its peers, and print a Markdown table.

It needs the `train` and `test` extras. Infinity needs an environment of its own, and OpenVINO a folder:
    python -m venv ~/infinity && ~/infinity/bin/pip install -r benchmarks/infinity-requirements.txt
    pip install --no-deps --target ~/openvino openvino==2026.5.1
"""

import argparse
import platform
import re
from pathlib import Path

import joblib
import torch
import transformers

from benchmarks import rows, stress
from benchmarks.bench import Bench
from benchmarks.commands import commands
from benchmarks.detailed import detailed
from benchmarks.kills import kills
from benchmarks.stages import stages
from benchmarks.table import HEADER

DEFAULT_ROWS = (
    rows.index,
    rows.index_large,
    rows.index_heic,
    rows.search,
    commands,
    rows.caption,
    rows.cached,
    rows.footprint,
    rows.first_build,
    stages,
)
ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (*DEFAULT_ROWS, rows.million, stress.overload, stress.soak, stress.hung_redis, detailed, kills)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds coco/")
    parser.add_argument(
        "--infinity", type=Path, help="the infinity_emb program; without it, Infinity is left out"
    )
    parser.add_argument("--openvino", type=Path, help="OpenVINO's folder; without it, OpenVINO is left out")
    parser.add_argument(
        "--checkout", type=Path, help="another checkout, whose commands are timed beside these"
    )
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), help="default: those up to stages")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies every count; 0.03 is a quick check"
    )
    options = parser.parse_args()

    threads = joblib.cpu_count(only_physical_cores=True)
    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()  # Warnings would break up the table on a terminal.
    transformers.logging.disable_progress_bar()
    with Bench(options) as bench:
        status = bench.ours.status()
        print(f"{_cpu_name()}, {threads} cores; scenewise on {status['device']} in {status['precision']}.")
        print(f"torch finds {torch.backends.cpu.get_cpu_capability()}.")
        print("Above 1, scenewise is better. A ratio with a range is the median of rounds taken in turn.")
        print(f"\n{HEADER}")
        for row in [ROWS[name] for name in options.rows] if options.rows else DEFAULT_ROWS:
            for line in row(bench):
                print(line, flush=True)


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", info.read_text(), re.MULTILINE)) if info.exists() else {}
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    flags = set(fields.get("flags", "").split()) & {
        "avx2",
        "avx_vnni",
        "avx512_vnni",
        "avx512_bf16",
        "amx_int8",
    }
    model = f"family {fields['cpu family']}, model {fields['model']}"
    return f"{fields['model name']} ({model}; {', '.join(sorted(flags))})"


if __name__ == "__main__":
    main()
