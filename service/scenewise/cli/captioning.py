"""The work and the output of `scenewise caption`."""

import asyncio
import io
import json
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from scenewise.cli.drawing import save_drawing
from scenewise.cli.sidecar import reviewed_caption, write_sidecar
from scenewise.domain.photos import Description
from scenewise.errors import Forbidden, InvalidRequest
from scenewise.library.folder.files import read_file
from scenewise.library.interface import Library, retrying
from scenewise.spreadsheet import csv_header, csv_row
from scenewise_models.results import CaptionOptions

_IN_FLIGHT = 8


@dataclass(frozen=True)
class CaptionJob:
    files: Sequence[Path]
    format: Literal["text", "jsonl", "csv"]
    max_words: int
    people: Literal["described", "neutral"]
    draw: bool
    out: Path
    xmp: bool
    collection: str
    max_mb: int

    async def run(self, library: Library) -> None:
        """Print the captions in order. A file that fails is reported, and makes the exit status 1."""
        if self.format == "csv":
            if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would turn each CR LF into CR CR LF.
                sys.stdout.reconfigure(newline="")
            sys.stdout.write(csv_header(["file", "caption", "confidence", "objects", "tags", "kind"]))
        failed, running = False, deque[asyncio.Task[Description]]()
        for position, path in enumerate(self.files):
            for following in self.files[position + len(running) : position + _IN_FLIGHT]:
                running.append(asyncio.create_task(self._describe(library, following)))
            try:
                described = await running.popleft()
            except (OSError, InvalidRequest) as error:
                print(f"scenewise: {path}: {getattr(error, 'strerror', None) or error}", file=sys.stderr)
                failed = True
            else:
                sys.stdout.write(self._line(path, described))
        if failed:
            sys.exit(1)

    async def _describe(self, library: Library, path: Path) -> Description:
        data = await asyncio.to_thread(read_file, path, self.max_mb)
        described = await retrying(library.describe, data, CaptionOptions(self.max_words, people=self.people))
        if self.draw:
            saved = await asyncio.to_thread(save_drawing, data, described, self.out / path.name)
            print(f"Wrote {saved}", file=sys.stderr)
        return await self._with_sidecar(library, path, data, described) if self.xmp else described

    async def _with_sidecar(
        self, library: Library, path: Path, data: bytes, described: Description
    ) -> Description:
        try:
            reviewed = await reviewed_caption(library, self.collection, path, data)
        except Forbidden as error:
            print(f"{path}: any reviewed caption is left out. {error}", file=sys.stderr)
            reviewed = None
        described = described if reviewed is None else replace(described, caption=reviewed)
        if not await asyncio.to_thread(
            write_sidecar, path, data, described, is_reviewed=reviewed is not None
        ):
            print(f"{path} has a sidecar already, which is left as it is.", file=sys.stderr)
        return described

    def _line(self, path: Path, described: Description) -> str:
        if self.format == "jsonl":
            return json.dumps({"file": str(path), **asdict(described)}, ensure_ascii=False) + "\n"
        if self.format == "csv":
            labels = ", ".join(dict.fromkeys(thing.label for thing in described.objects))
            names = labels, ", ".join(tag.name for tag in described.tags), described.kind or ""
            return csv_row([str(path), described.caption, f"{described.confidence:.2f}", *names])
        return f"{path}\t{described.caption}\n" if len(self.files) > 1 else f"{described.caption}\n"
