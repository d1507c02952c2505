"""The driver's side of a run on Ray: it sends batches of jobs through Ray Data, and gathers their results."""

import logging
import os
import pickle
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import islice
from typing import Any

from scenewise.bulk.shares import Shares
from scenewise.bulk.worker import Assignment, Result
from scenewise.errors import StartupError
from scenewise.library.folder.jobs import Job
from scenewise_models.errors import needs_library

logger = logging.getLogger(__name__)

_ROUND = 1_000_000
"""Ray holds this many jobs at a time. Each round starts its own workers, on the nodes that are there then."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`address` is "auto" or HOST:PORT. No cluster is ever started, since a head calls outside hosts."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray's core would report, as an error, how Ray Data passes arguments to every worker.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with needs_library("--ray", 'Run `pip install ".[ray]"`.'):
        import ray.data
    try:
        if address != "auto":  # Ray itself would try for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise StartupError(
            f"Cannot join the Ray cluster at {address}. Run this command on one of its nodes, "
            f"with the same Python, Ray and token. The cause: {error}"
        ) from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        yield
    finally:
        with redirect_stdout(sys.stderr):  # Ray prints the repeated notices that it has held back.
            ray.shutdown()


def spread(jobs: Iterator[Job], assignment: Assignment) -> Iterator[list[tuple[Job, Result]]]:
    """Yield each batch once, as it is finished."""
    import ray

    device, threads = assignment.settings.get("device", "auto"), assignment.settings.get("threads")
    while part := list(islice(jobs, _ROUND)):
        shares = Shares.of([node["Resources"] for node in ray.nodes() if node["Alive"]], device, threads)
        # Ray shows each worker only its own GPU, so a card's number means nothing there.
        assignment.settings |= {
            "threads": shares.cores,
            "device": device.partition(":")[0] if shares.gpus else "cpu",
        }
        try:
            yield from _run_round(part, assignment, shares)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise StartupError(f"Ray failed. Run the command again to resume. The cause: {cause}") from error


def _run_round(
    jobs: Sequence[Job], assignment: Assignment, shares: Shares
) -> Iterator[list[tuple[Job, Result]]]:
    import ray.data
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from scenewise.bulk import actors

    ray.cloudpickle.register_pickle_by_value(actors)
    beside_driver = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    ledger = ray.remote(actors.Ledger).options(num_cpus=0, scheduling_strategy=beside_driver).remote()
    waiting = {batch.start: jobs[batch] for batch in shares.batches(len(jobs))}
    workers = min(shares.workers, len(waiting))
    each = f"{shares.cores} CPU{'s' * (shares.cores > 1)}{' and a GPU' * shares.gpus}"
    logger.info("Starting %s on Ray, with %s each.", f"{workers} worker{'s' * (workers > 1)}", each)
    rows = [{"first": first, "jobs": pickle.dumps(batch)} for first, batch in waiting.items()]
    replies = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
        actors.Indexer,
        fn_constructor_args=(ray.put(pickle.dumps(assignment)), ledger),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2),
        num_cpus=shares.cores,
        num_gpus=shares.gpus,
    )
    block: Any
    for block in replies.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for reply in block.to_pylist():
            if reply["error"]:
                raise StartupError(reply["error"])
            yield list(zip(waiting.pop(reply["first"]), pickle.loads(reply["results"]), strict=True))
    assert not waiting, "Ray Data has dropped a batch."
