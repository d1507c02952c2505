"""The cache of forms: folders that hold a model as built for serving, apart from the user's data."""

import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from scenewise_models.errors import SetupError


def cached_form(cache_dir: Path | None, name: str, build: Callable[[Path], object]) -> Path:
    """The folder `name`. If it is missing, one process at a time lets `build` fill it, all or nothing."""
    root = cache_dir or platformdirs.user_cache_path("scenewise")
    form = root / name
    if form.is_dir():
        return form
    # The name is new each time: the builder of a killed server may still be writing to the last.
    partial = root / f"{name}.partial{uuid.uuid4().hex}"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f"{name}.lock"):
            if not form.is_dir():
                for left in root.glob(f"{name}.partial*"):
                    shutil.rmtree(left, ignore_errors=True)
                partial.mkdir()
                try:
                    build(partial)
                    partial.rename(form)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise SetupError(f"Cannot write to the cache in {root}: {error}. Set SCENEWISE_CACHE_DIR.") from error
    return form
