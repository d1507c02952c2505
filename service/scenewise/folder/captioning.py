"""`scenewise caption`."""

import asyncio
import csv
import json
import sys
import tempfile
from argparse import Namespace
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from scenewise.errors import InvalidRequest
from scenewise.folder.client import Client, connect
from scenewise.folder.drawing import save_drawing
from scenewise.folder.sidecar import write_sidecar
from scenewise.settings import Settings

_AHEAD = 8
_COLUMNS = ("file", "caption", "confidence", "objects")


async def caption(flags: Namespace, settings: Settings) -> None:
    """A file that fails is reported and the rest go on; the status is then 1."""
    failures = 0
    # Nothing is stored, so the user's collections are not opened.
    with tempfile.TemporaryDirectory() as empty:
        async with connect(replace(settings, data_dir=Path(empty)), flags.url, flags.key) as client:
            if flags.format == "csv":
                print("\ufeff", end="")  # Excel reads UTF-8 only after this mark.
                _print_row(_COLUMNS)
            running: deque[asyncio.Task[dict[str, Any]]] = deque()
            for place, path in enumerate(flags.files):
                for following in flags.files[place + len(running) : place + _AHEAD]:
                    running.append(asyncio.create_task(_describe(client, following, flags)))
                try:
                    _print(path, await running.popleft(), flags)
                except BrokenPipeError:
                    raise
                except (OSError, InvalidRequest) as error:
                    print(f"scenewise: {path}: {getattr(error, 'strerror', None) or error}", file=sys.stderr)
                    failures += 1
    if failures:
        sys.exit(1)


async def _describe(client: Client, path: Path, flags: Namespace) -> dict[str, Any]:
    data = await asyncio.to_thread(path.read_bytes)
    asked = {name: value for name in ("max_words", "people") if (value := getattr(flags, name)) is not None}
    scene = await client.call("POST", "scenes", files={"image": data}, params=asked)
    if flags.draw:
        saved = await asyncio.to_thread(save_drawing, data, scene, flags.out / path.name)
        print(f"Wrote {saved}", file=sys.stderr)
    if flags.xmp and not write_sidecar(path, data, scene):
        print(f"{path} has a sidecar already, which is left as it is.", file=sys.stderr)
    return scene


def _print(path: Path, scene: dict[str, Any], flags: Namespace) -> None:
    if flags.format == "jsonl":
        fields = {name: scene[name] for name in ("caption", "confidence", "objects", "relations")}
        print(json.dumps({"file": str(path), **fields}, ensure_ascii=False))
    elif flags.format == "csv":
        labels = ", ".join(dict.fromkeys(thing["label"] for thing in scene["objects"]))
        _print_row((str(path), scene["caption"], f"{scene['confidence']:.2f}", labels))
    else:
        print(*([path] if len(flags.files) > 1 else []), scene["caption"], sep="\t")


def _print_row(cells: tuple[str, ...]) -> None:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe leads it."""
    safe = ["'" + cell if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells]
    csv.writer(sys.stdout, quoting=csv.QUOTE_ALL).writerow(safe)
