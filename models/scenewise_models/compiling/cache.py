"""The cache of compiled models. It lies apart from the user's data, and anything in it can be rebuilt."""

import hashlib
import json
import logging
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs
import xxhash
from filelock import FileLock

from scenewise_models.errors import SetupError

log = logging.getLogger(__name__)

_CHECKSUMS = "checksums.json"


def cache_root(cache_dir: Path | None) -> Path:
    return cache_dir or platformdirs.user_cache_path("scenewise")


def compiled(cache_dir: Path | None, name: str, build: Callable[[Path], object]) -> Path:
    """Returns the folder `name`. If it is missing or damaged, one process at a time lets `build` fill it."""
    root = cache_root(cache_dir)
    folder = root / name
    if _is_intact(folder):
        return folder
    # The name is new each time, because the builder of a killed server may still be writing to the last.
    partial = root / f"{name}.partial{uuid.uuid4().hex}"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f"{name}.lock"):
            if _is_intact(folder):
                return folder
            if folder.exists():
                log.warning("The compiled model in %s is damaged, and is built again.", folder)
                shutil.rmtree(folder)
            for left in root.glob(f"{name}.partial*"):
                shutil.rmtree(left, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                checksums = {path.name: _checksum(path) for path in partial.iterdir()}
                (partial / _CHECKSUMS).write_text(json.dumps(checksums))
                for path in partial.iterdir():  # A cache built for an image is often read by another user.
                    path.chmod(0o644)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise SetupError(f"Cannot write to the cache in {root}: {error}. Set SCENEWISE_CACHE_DIR.") from error
    return folder


def run_builder(program: str, source: Path, folder: Path, part: str, model: str, needs: str) -> None:
    """Runs a module of this package in a process of its own, so that the build's memory is given back."""
    command = [sys.executable, "-m", f"{__package__}.{program}", str(source), str(folder), part]
    if status := subprocess.run(command, check=False).returncode:
        raise SetupError(
            f"Building {model} failed with status {status}. It needs about {needs} in {folder.parent}."
        )


def _is_intact(folder: Path) -> bool:
    """Every byte is read at each start, since a flipped weight would change results without any error."""
    try:
        checksums = json.loads((folder / _CHECKSUMS).read_bytes())
        return all(_checksum(folder / name) == expected for name, expected in checksums.items())
    except (OSError, ValueError):
        return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]
