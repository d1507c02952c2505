"""Time `scenewise index --ray` on one node, and then on two. Each node is pinned to a core of its own.

The driver and PostgreSQL are not pinned, so only the run on one node has a spare core for them.
Start-up is the time of the same command on 8 photos, which is enough to start both workers.
A plain `index` on one core comes first, and its rate decides the number of photos.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click
import psutil

from benchmarks.backing import PostgresServer, running_postgres
from benchmarks.ray_nodes import ENVIRONMENT, RayCluster, running_ray
from benchmarks.timing import meanwhile
from benchmarks.workload import Workload, repeated

FEW, DISTINCT = 8, 64


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--work-seconds", default=85, show_default=True, help="how long the photos take one core")
def main(data: Path, work_seconds: int) -> None:
    jpegs, cores, rates = Workload(data).web_jpegs(DISTINCT), sorted(os.sched_getaffinity(0))[:2], []
    with tempfile.TemporaryDirectory() as work, running_postgres() as postgres, running_ray() as cluster:
        few = write_folder(Path(work, "few"), jpegs, FEW)
        some = write_folder(Path(work, "some"), jpegs, FEW + DISTINCT)
        pinned = "taskset", "-c", str(cores[0])
        _, short, long = (run(postgres, folder, "--threads=1", under=pinned) for folder in (few, few, some))
        photos = round(work_seconds * (plain := DISTINCT / (long - short)))
        many = write_folder(Path(work, "many"), jpegs, photos)
        print(
            f"Without start-up, a plain index does {plain:.1f} photos a second. Ray gets {photos} photos.\n"
        )
        print(
            "| Nodes | Seconds | Of which start-up | Photos a second | Without start-up "
            "| CPU seconds: workers | Driver | Ray itself | A worker's MB |\n" + "|---" * 9 + "|"
        )
        for nodes, core in enumerate(cores, 1):
            cluster.add_node(core)
            if nodes == 1:  # This starts the few processes that Ray Data keeps.
                first, _ = index(cluster, postgres, few)
            start_up, _ = index(cluster, postgres, few)
            seconds, used = index(cluster, postgres, many)
            rates.append((photos / seconds, (photos - FEW) / (seconds - start_up)))
            costs = [used[name] for name in ("workers", "driver", "ray", "megabytes")]
            print("|", nodes, *(f"| {cell:.1f}" for cell in (seconds, start_up, *rates[-1], *costs)), "|")
    whole, steady = (two / one for one, two in zip(*rates, strict=True))
    print(f"\nTwo nodes are {whole:.2f} times as fast as one, and {steady:.2f} times without start-up.")
    print(f"The cluster's very first start-up took {first:.1f} seconds.")


def write_folder(folder: Path, jpegs: list[bytes], count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:06}.jpg").write_bytes(repeated(jpegs, number))
    return folder


def run(postgres: PostgresServer, folder: Path, *flags: str, under: Sequence[str] = ()) -> float:
    """Index a folder into an empty database, and return the seconds that it took."""
    command = [*under, sys.executable, "-m", "scenewise", "index", folder, *flags]
    environment = os.environ | ENVIRONMENT | {"SCENEWISE_DATABASE_URL": postgres.new_database()}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == f"{len(os.listdir(folder))} added\n", done
    return time.perf_counter() - start


def index(cluster: RayCluster, postgres: PostgresServer, folder: Path) -> tuple[float, Counter[str]]:
    """Return the command's seconds, and what it used. A worker's last half second of CPU is missed."""
    seen: dict[int, tuple[str, float]] = {}
    used: Counter[str] = Counter()

    def sample() -> None:
        for process in cluster.processes():
            with suppress(psutil.Error):
                if "MapWorker" in "".join(process.cmdline()):
                    seen[process.pid] = "workers", sum(process.cpu_times()[:2])
                    used["megabytes"] = max(used["megabytes"], process.memory_info().rss // 10**6)
                elif process.status() != psutil.STATUS_ZOMBIE:
                    seen[process.pid] = "ray", sum(process.cpu_times()[:2])

    sample()
    before = {pid: seconds for pid, (_, seconds) in seen.items()}
    with meanwhile(lambda: (sample(), time.sleep(0.5))):
        own = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds = run(postgres, folder, "--ray", cluster.address)
    used["driver"] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - own
    for pid, (name, cpu_seconds) in seen.items():
        used[name] += cpu_seconds - before.get(pid, 0)
    return seconds, used


if __name__ == "__main__":
    main()
