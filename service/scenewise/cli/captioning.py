"""The work and the output of `scenewise caption`."""

import asyncio
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from scenewise.cli.drawing import save_drawing
from scenewise.cli.in_order import started
from scenewise.cli.sidecar import reviewed_caption, write_sidecar
from scenewise.domain.photos import Description
from scenewise.errors import Forbidden, InvalidRequest
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import Describer, Library, retrying
from scenewise.library.sources import read_file
from scenewise.spreadsheet import csv_header, csv_row
from scenewise_models.results import CaptionOptions


@dataclass(frozen=True)
class CaptionJob:
    files: Sequence[Path]
    format: Literal["text", "jsonl", "csv"]
    options: CaptionOptions
    min_confidence: float
    draw: bool
    out: Path
    xmp: bool
    exclude: Sequence[str]
    collection: str
    max_mb: int

    async def run(self, describer: Describer, reviews: Library | None = None) -> None:
        """Print the captions in order. A file that fails is reported, and makes the exit status 1.

        A caption that a person has reviewed in `reviews` takes the place of the model's in a sidecar.
        """
        if self.format == "csv":
            if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would turn each CR LF into CR CR LF.
                sys.stdout.reconfigure(newline="")
            sys.stdout.write(csv_header(["file", "caption", "confidence", "objects", "tags", "kind"]))
        failed: list[Path] = []

        def fail(path: Path, cause: object) -> None:
            print(f"scenewise: {path}: {cause}", file=sys.stderr)
            failed.append(path)

        for path, task in started(partial(self._describe, describer, reviews), self._pictures(fail)):
            try:
                described, is_reviewed = await task
            except (OSError, InvalidRequest) as error:
                fail(path, getattr(error, "strerror", None) or error)
            else:
                self._print(path, described, is_reviewed)
        if failed:
            sys.exit(1)

    def _pictures(self, fail: Callable[[Path, str], None]) -> Iterator[Path]:
        """A folder stands for the pictures that `index` would take from it."""
        for given in self.files:
            if not given.is_dir():
                yield given
                continue
            tree = Tree(str(given.resolve()), self.exclude)
            tree.refresh([tree.root])
            for path, cause in tree.unreadable().items():
                fail(given / Path(path).relative_to(tree.root), cause)
            if not tree.files:
                fail(given, "The folder holds no picture.")
            yield from sorted(given / Path(file.path).relative_to(tree.root) for file in tree.files.values())

    async def _describe(
        self, describer: Describer, reviews: Library | None, path: Path
    ) -> tuple[Description, bool]:
        """Also return whether the caption is a person's."""
        data = await asyncio.to_thread(read_file, path, self.max_mb)
        described = await retrying(describer.describe, data, self.options)
        if self.draw:
            saved = await asyncio.to_thread(save_drawing, data, described, self.out / path.name)
            print(f"Wrote {saved}", file=sys.stderr)
        return await self._with_sidecar(reviews, path, data, described) if self.xmp else (described, False)

    async def _with_sidecar(
        self, reviews: Library | None, path: Path, data: bytes, described: Description
    ) -> tuple[Description, bool]:
        try:
            reviewed = await reviewed_caption(reviews, self.collection, path, data) if reviews else None
        except Forbidden as error:
            print(f"{path}: any reviewed caption is left out. {error}", file=sys.stderr)
            reviewed = None
        described = described if reviewed is None else replace(described, caption=reviewed)
        is_reviewed = reviewed is not None
        is_doubtful = not is_reviewed and described.confidence < self.min_confidence
        written = replace(described, caption="") if is_doubtful else described
        if not await asyncio.to_thread(write_sidecar, path, data, written, is_reviewed=is_reviewed):
            print(f"{path} has a sidecar already, which is left as it is.", file=sys.stderr)
        elif is_doubtful:
            print(f"{path}: the caption is doubtful, so the sidecar has only keywords.", file=sys.stderr)
        return described, is_reviewed

    def _print(self, path: Path, described: Description, is_reviewed: bool) -> None:
        """Programs read the text format as the caption alone, so only a terminal gets more on that line."""
        line = self._line(path, described)
        if self.format != "text" or is_reviewed:
            sys.stdout.write(line)
            return
        remark = f"{described.confidence:.0%} confident" + ", doubtful" * (
            described.confidence < self.min_confidence
        )
        if sys.stdout.isatty():
            print(f"{line.rstrip()} ({remark})")
        else:
            print(line, end="", flush=True)
            print(f"{path}: {remark}", file=sys.stderr)

    def _line(self, path: Path, described: Description) -> str:
        if self.format == "jsonl":
            return json.dumps({"file": str(path), **asdict(described)}, ensure_ascii=False) + "\n"
        if self.format == "csv":
            labels = ", ".join(dict.fromkeys(thing.label for thing in described.objects))
            names = labels, ", ".join(tag.name for tag in described.tags), described.kind or ""
            return csv_row([str(path), described.caption, f"{described.confidence:.2f}", *names])
        is_alone = list(self.files) == [path]
        return f"{described.caption}\n" if is_alone else f"{path}\t{described.caption}\n"
