"""How a cluster is shared among workers, and a run's files among batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from scenewise.errors import StartupError

_MAX_CORES = 4
"""Fewer and larger workers need less memory and fewer connections, but each has only one Python lock."""
_MAX_CORES_FOR_A_GPU = 16
_FILES_PER_CORE, _FILES_PER_GPU = 128, 2048
"""A worker's cores idle while it ends a batch, so a full one lasts for several seconds."""
_FEWEST_FILES_PER_CORE = 4


class Shares(NamedTuple):
    workers: int
    cores: int
    gpus: int
    """These are for each worker, as are the cores."""

    @staticmethod
    def of(nodes: Sequence[Mapping[str, float]], device: str, threads: int | None) -> "Shares":
        """Each node is given by its resources, under Ray's names."""
        sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
        if device != "cpu" and (with_gpus := [(cpus, gpus) for cpus, gpus in sizes if gpus and cpus]):
            fewest = min(cpus // gpus for cpus, gpus in with_gpus)
            cores = threads or max(1, min(fewest, _MAX_CORES_FOR_A_GPU))
            shares = Shares(sum(min(gpus, cpus // cores) for cpus, gpus in with_gpus), cores, 1)
        elif device.startswith("cuda"):
            raise StartupError("The Ray cluster has no node with a GPU and a CPU. Use the device cpu.")
        else:
            choices = [threads] if threads else range(_MAX_CORES, 0, -1)
            options = [Shares(sum(cpus // cores for cpus, _ in sizes), cores, 0) for cores in choices]
            most = max(one.workers * one.cores for one in options)
            shares = next(one for one in options if one.workers * one.cores >= 0.95 * most)
        if not shares.workers:
            wanted = f"the {threads} CPUs that --threads asks for" if threads else "a CPU"
            raise StartupError(f"No node of the Ray cluster has {wanted}.")
        return shares

    def batches(self, count: int) -> Iterator[slice]:
        """Batches shrink towards the end, so that all the workers finish together."""
        first, most = 0, _FILES_PER_GPU if self.gpus else _FILES_PER_CORE * self.cores
        while first < count:
            share = max((count - first) // (4 * self.workers), _FEWEST_FILES_PER_CORE * self.cores)
            yield slice(first, first := min(first + min(share, most), count))
