"""Nothing leaves the machine. strace sees native code and child processes as well as Python."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks.text_pictures import banner, saved
from huggingface_hub.constants import HF_HUB_CACHE

from scenewise_models.compiling.cache import cache_root

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace: install strace")


@pytest.mark.parametrize(
    "program",
    [
        ["-m", "scenewise", "prepare"],
        ["-c", "import scenewise_models.compiling, onnxruntime"],
        ["-c", "import benchmarks, onnxruntime"],
        ["-c", "import conftest, onnxruntime"],
    ],
    ids=["a command", "the builder", "the benchmarks", "the tests"],
)
def test_telemetry_is_off_before_onnx_runtime_is_imported(program, tmp_path):
    """A stand-in takes ONNX Runtime's place, so that the real one never runs with its telemetry on."""
    stand_in = f"import os; print(*map(os.getenv, {SWITCHES}), flush=True); os._exit(0)"
    (tmp_path / "onnxruntime.py").write_text(stand_in)
    variables = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])
    checkout = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, *program], env=variables, cwd=checkout) == b"1 1\n"


class Trace:
    """Commands that run under `command` have an empty home folder, and their system calls are recorded."""

    def __init__(self, folder):
        self.home, self._log = folder / "home", folder / "trace"
        self.home.mkdir()
        calls = "trace=connect,sendto,sendmsg,sendmmsg,/^(open|creat|mkdir)"
        # -D keeps the traced command as the direct child, so that killing it ends strace too.
        self.command = ["strace", "-D", "-fqq", "--seccomp-bpf", "-e", calls, "-A", "-o", self._log]
        homes = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
        variables = dict.fromkeys(homes, self.home) | {
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "SCENEWISE_CACHE_DIR": os.getenv("SCENEWISE_CACHE_DIR") or cache_root(None),
            "PYTHONDONTWRITEBYTECODE": 1,
        }
        self.command += [f"-E{name}={value}" for name, value in variables.items()] + ["-EHF_HUB_OFFLINE"]

    def run(self, *arguments, check=True):
        subprocess.run([*self.command, sys.executable, "-m", "scenewise", *arguments], check=check)

    def contacted(self):
        """Return the address and port of every connection and datagram, which includes name look-ups."""
        calls = re.findall(r'sin6?_port=htons\((\d+)\)[^"]*"([^"]*)"', self._log.read_text())
        return {(address, int(port)) for port, address in calls}

    def kept_files(self):
        """Return the files that were opened for creation and still exist."""
        created = re.findall(r'"([^"]*)", [A-Z_|]*O_CREAT', self._log.read_text())
        return {Path(name) for name in created if Path(name).is_file()}


@needs_strace
def test_a_prepared_product_contacts_nobody_and_writes_only_its_data(server, launch, photos_dir, tmp_path):
    trace, folder, data = Trace(tmp_path), tmp_path / "pictures", tmp_path / "data"
    folder.mkdir()
    photo = Path(shutil.copy(photos_dir / "cat.jpg", folder))
    traced = launch(folder, under=trace.command).wait_for()
    traced.add("sent", photo.read_bytes()).raise_for_status()
    assert traced.search("sent", "a cat") and "Summer sale" in traced.caption(saved(banner())).text
    for path in ("/", "/docs", "/openapi.json", "/metrics"):
        traced.http.get(path).raise_for_status()
    traced.process.terminate()  # A library may send its events only as the process ends.
    traced.process.wait()
    trace.run("index", folder, "--data-dir", data)
    trace.run("export", data / "export", "--data-dir", data)

    assert trace.contacted() == set()
    assert list(trace.home.iterdir()) == []
    assert {file.parent for file in trace.kept_files()} == {data}


@needs_strace
def test_the_trace_shows_the_connections_that_the_user_configures(server, tmp_path):
    """The second connection is opened by native code, in libpq. It fails, since that port speaks HTTP."""
    port = int(server.url.rpartition(":")[2])
    for name, arguments in {
        "python": ("search", "a cat", "--url", server.url),
        "native": ("export", "-", "--database-url", f"postgresql://127.0.0.1:{port}/none?connect_timeout=2"),
    }.items():
        (tmp_path / name).mkdir()
        trace = Trace(tmp_path / name)
        trace.run(*arguments, check=False)
        assert trace.contacted() == {("127.0.0.1", port)}
