"""Install a wheel in a new environment, then time each command and page action on a folder of mixed files.

The models are downloaded and built first, untimed, if they have not been.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.servers import Scenewise
from benchmarks.trial.clock import HEADER, step
from benchmarks.trial.files import UNREADABLE, write_folder
from benchmarks.trial.page import try_page

CHECKOUT = Path(__file__).parents[2]
MIN_FILES, MAX_SECONDS = 40, 3600


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trial", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds coco/")
    parser.add_argument("--work", type=Path, required=True, help="keeps the environment and the files")
    parser.add_argument("--files", type=int, default=2000, help=f"at least {MIN_FILES} (default: 2000)")
    parser.add_argument("--set-up-only", action="store_true", help="stop before anything is timed")
    flags = parser.parse_args()
    work, count = flags.work.resolve(), max(flags.files, MIN_FILES)
    folder = work / f"My 照片 {count}"
    if not folder.exists():
        write_folder(work / "partial", flags.data, count)
        (work / "partial").rename(folder)
    program = install(work / "venv")
    if not flags.set_up_only:
        with tempfile.TemporaryDirectory(dir=work) as home:
            print(HEADER)
            user = User(
                program, Path(home), shutil.copytree(folder, f"{home}/Pictures", copy_function=os.link)
            )
            user.use_commands(count)
            user.use_server(count)


def install(venv: Path) -> Path:
    """Install the checkout's wheel. An existing environment keeps its other packages."""
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    with tempfile.TemporaryDirectory() as wheels:
        pip = [venv / "bin/pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, CHECKOUT], check=True)
        (wheel,) = Path(wheels).iterdir()
        subprocess.run([*pip, "install", "--force-reinstall", "--no-deps", wheel], check=True)
        subprocess.run([*pip, "install", f"{wheel}[cpu]"], check=True)
    subprocess.run([venv / "bin/scenewise", "prepare"], check=True)
    return venv / "bin/scenewise"


class User:
    def __init__(self, program: Path, home: Path, folder: str) -> None:
        self._program, self._home, self._folder = program, home, Path(folder)
        self._jpegs = sorted(self._folder.glob("Camera Roll/*.jpg"))[:8]

    def use_commands(self, count: int) -> None:
        unreadable, some = f"{len(UNREADABLE)} unreadable", self._jpegs
        self._run("`--help`", "--help", expect="Usage")
        self._run("`index --help`", "index", "--help", expect="Usage")
        self._run("`caption` one file", "caption", some[0], expect=".")
        self._run(
            f"`caption --draw --xmp`, {len(some)} files", "caption", *some, "--draw", "--xmp", expect="."
        )
        self._run(f"`index`, {count:,} files", "index", self._folder, expect=f"{count} added, {unreadable}")
        self._run("`index` again", "index", self._folder, expect=f"{count} unchanged, {unreadable}")
        moved = len(list((self._folder / "旅行").rename(self._folder / "旅行 2").glob("*/*")))
        self._run(f"`index` after {moved:,} files moved", "index", self._folder, expect=f"{moved} moved")
        self._run("`search`", "search", "people", expect=str(self._folder))
        self._run("`export`", "export", "-", expect=f'"photos":{count}')

    def use_server(self, count: int) -> None:
        with Scenewise(self._home / "data", self._folder, program=[self._program], cache_mb=32) as server:
            print(f"| `serve FOLDER`, until ready | {server.ready_seconds:.2f} |")
            self._run("`search --url`", "search", "长颈鹿", "--url", server.url, expect=str(self._folder))
            self._run("`search` beside the server", "search", "un chien", expect=str(self._folder))
            with step("A new file, until the server has it"):
                (self._folder / "new 新.jpg").write_bytes(self._jpegs[0].read_bytes() + b"new")
                deadline = time.monotonic() + MAX_SECONDS
                while server.request("GET", "/v1/collections")["collections"][0]["count"] == count:
                    if time.monotonic() > deadline:
                        raise SystemExit("The new file was not indexed.")
                    time.sleep(0.05)
            try_page(server.url, next(self._folder.glob("*/**/*.heic")), self._jpegs)

    def _run(self, name: str, *arguments: str | Path, expect: str) -> None:
        with step(name):
            done = subprocess.run(
                [self._program, *arguments],
                cwd=self._home,
                env=os.environ | {"SCENEWISE_DATA_DIR": str(self._home / "data")},
                capture_output=True,
                encoding="utf-8",
                timeout=MAX_SECONDS,
            )
        if done.returncode or expect not in done.stdout:
            raise SystemExit(f"Expected {expect!r}, and got:\n{done.stdout[-500:]}\n{done.stderr[-2000:]}")


if __name__ == "__main__":
    main()
