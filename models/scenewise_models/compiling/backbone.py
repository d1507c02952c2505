"""A form is the backbone as built for ONNX Runtime at one precision. It is built once and cached."""

import ctypes
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from scenewise_models.backbone import shipped
from scenewise_models.backbone.source import BACKBONE
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.compiling.cache import cached_form
from scenewise_models.errors import SetupError
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import Graph
from scenewise_models.runtime.interface import Towers

RECIPE = 1
"""Raise it when the same shipped files would now be built differently."""


def built_form(backbone_dir: Path | None, cache_dir: Path | None, precision: str, any_weights: bool) -> Path:
    def build(form: Path) -> None:
        folder = BACKBONE.locate(backbone_dir)
        if not any_weights:
            BACKBONE.verify(folder)
        command = [sys.executable, "-m", f"{__package__}.build_backbone", str(folder), str(form), precision]
        if status := subprocess.run(command, check=False).returncode:
            raise SetupError(
                f"Building the backbone failed with status {status}. It needs about 2 GB of memory, "
                f"and 1.2 GB of disk in {form.parent}."
            )

    inputs = [
        shipped.SHIPPED / name for name in (shipped.PICTURE_GRAPH, shipped.TEXT_GRAPH, shipped.STATISTICS)
    ]
    origin = str(backbone_dir) if any_weights else BACKBONE.revision
    return cached_form(cache_dir, f"backbone-{precision}-{fingerprint([RECIPE, origin], inputs)}", build)


def open_form(form: Path, open_graph: Callable[..., Graph]) -> Towers:
    """`open_graph` is `Runtime.graph`."""

    def opened(name: str, all_cores: bool) -> Graph:
        graph = open_graph(form / name, all_cores=all_cores)
        _return_freed_memory()
        return graph

    try:
        tokenizer = Tokenizer(form)
        _return_freed_memory()
        return Towers(
            form,
            tokenizer,
            np.load(form / shipped.TOKEN_TABLE, mmap_mode="r"),
            opened(shipped.TEXT_GRAPH, all_cores=True),
            opened(shipped.PICTURE_GRAPH, all_cores=False),
            partial(opened, shipped.PICTURE_GRAPH, all_cores=True),
        )
    except Exception as error:  # Neither tokenizers nor ONNX Runtime has a base class for its errors.
        raise SetupError(f"Cannot open the backbone: {error}\nDelete {form} to rebuild it.") from error


def _return_freed_memory() -> None:
    """Parsing the tokenizer frees over 200 MB in small pieces, which glibc would otherwise keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
