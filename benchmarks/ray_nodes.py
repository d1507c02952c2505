"""The benchmarks and the tests start real Ray clusters from here. These use no address but loopback.

Ray's head runs an API server even with `--include-dashboard=false --disable-usage-stats`. That server asks
three clouds' metadata addresses, and tells usage-stats.ray.io that the reports are off, so it is not started.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.backing import free_port

ENVIRONMENT = {
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_USAGE_STATS_ENABLED": "0",
    # With this, a node's address is loopback. Ray would otherwise look for the route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    # Other tests run at the same time, and would starve the workers.
    "RAY_worker_niceness": "0",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_agent_register_timeout_ms": "600000",
    "RAY_raylet_start_wait_time_s": "300",
}
"""Nodes and drivers both need these variables."""

_RAY_ON_LOOPBACK = """
from unittest.mock import patch
from ray._private import node, ray_constants, services
from ray.scripts.scripts import main
with (
    patch.object(node.Node, "start_api_server"),
    patch.object(node.Node, "start_ray_client_server"),
    patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True),
    patch.object(services, "node_ip_address_from_perspective", return_value="127.0.0.1"),
):
    main()
"""
"""This is the `ray` command. Joining a cluster needs Linux's usual setting, so the address is given here."""
_AGENTS = ("dashboard-agent-listen", "dashboard-agent-grpc", "runtime-env-agent", "metrics-export")
"""A node waits only 15 seconds for its agents to choose their own ports, and a busy machine takes longer."""


class RayCluster:
    """Each node is one `ray start` with one CPU. The first is the head."""

    def __init__(self, folder: Path, variables: Mapping[str, str]) -> None:
        self.folder, self._port, self._variables = folder, free_port(), variables
        self.address = f"127.0.0.1:{self._port}"
        self.nodes: list[subprocess.Popen] = []

    def add_node(self, core: int | None = None) -> None:
        """All the node's processes are pinned to `core`."""
        options = ["--block", "--num-cpus=1", "--num-gpus=0", '--resources={"TPU": 0}']
        options += ["--node-ip-address=127.0.0.1", "--object-store-memory=200000000", "--disable-usage-stats"]
        options += ["--min-worker-port=0", "--max-worker-port=0"]
        options += [f"--{name}-port={free_port()}" for name in _AGENTS]
        if self.nodes:
            options.append(f"--address={self.address}")
        else:
            options += ["--head", f"--port={self._port}", f"--temp-dir={self.folder}", "--no-monitor"]
            options += ["--include-dashboard=false"]
        command = [sys.executable, "-u", "-c", _RAY_ON_LOOPBACK, "start", *options]
        pinned = [] if core is None else ["taskset", "-c", str(core)]
        environment = os.environ | ENVIRONMENT | {"RAY_TMPDIR": str(self.folder), **self._variables}
        with (log := self.folder / f"node-{len(self.nodes)}.log").open("w") as output:
            node = subprocess.Popen([*pinned, *command], env=environment, stdout=output, stderr=output)
        self.nodes.append(node)
        deadline = time.monotonic() + 300
        while "Ray runtime started" not in log.read_text():
            assert node.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def processes(self, node: subprocess.Popen | None = None) -> list[psutil.Process]:
        tops = [psutil.Process(one.pid) for one in ([node] if node else self.nodes) if one.poll() is None]
        return [process for top in tops for process in (top, *top.children(recursive=True))]

    def kill(self, node: subprocess.Popen) -> None:
        """`ray stop` would end every Ray on the machine."""
        for process in self.processes(node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()


@contextmanager
def running_ray(**variables: str) -> Iterator[RayCluster]:
    """The cluster has no node yet."""
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        cluster = RayCluster(Path(folder), variables)
        try:
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                cluster.kill(node)
