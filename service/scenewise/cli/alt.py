"""The work and the output of `scenewise alt`."""

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TextIO

from scenewise.cli import connection
from scenewise.cli.in_order import started
from scenewise.cli.progress import progress_bar
from scenewise.errors import InvalidRequest, StartupError
from scenewise.library.interface import Describer, retrying
from scenewise.settings import ClientSettings
from scenewise.site.drafts import Draft, Drafter, Journal
from scenewise.site.needs import Need, find_needs
from scenewise.site.review import read_review, reviewed_drafts, write_review
from scenewise.site.survey import SUFFIXES, Place, Survey, cause_of, survey
from scenewise.site.writing import write_drafts
from scenewise_models.compiling.cache import cache_root
from scenewise_models.results import DETAILED_VERSION, CaptionOptions


@dataclass(frozen=True)
class AltJob:
    settings: ClientSettings
    options: CaptionOptions
    min_confidence: float
    target: Path
    write: bool
    check: bool
    review: Path | None
    exclude: Sequence[str]
    site_url: str | None
    placeholders: bool

    def run(self) -> None:
        connection.print_any_name()
        if self.review and not self.review.parent.is_dir():
            raise InvalidRequest(f"{self.review.parent} is not a folder, so it cannot hold the review file.")
        rows = read_review(self.review) if self.review and (self.write or self.review.exists()) else None
        found = self._survey()
        if self.check:
            for place in found.places:
                print(self._where(found, place))
            _say(f"Pictures that lack alt text: {len(found.places):,}. Pages read: {found.pages:,}.")
            sys.exit(1 if found.places or found.failed else 0)

        needs = find_needs(found, self.site_url)
        if rows is None:
            drafts = self._describe(found, needs)
        else:
            drafts, unmatched = reviewed_drafts(rows, needs, found)
            print("".join(self._shown(found, draft) for draft in drafts), end="")
            if unmatched:
                numbers = ", ".join(str(row.number) for row in unmatched[:20]) + ", ..." * (
                    len(unmatched) > 20
                )
                _say(
                    f"These rows are not used, since their picture has alt text, changed or left: {numbers}."
                )

        ready = sum(len(draft.need.places) for draft in drafts if not draft.doubt)
        held, failed = len(found.places) - ready, dict[Path, str]()
        if self.write:
            ready, failed = write_drafts(drafts)
            self._list(found, failed)
        done = "written" if self.write else "ready to write"
        _say(f"Alt texts {done}: {ready:,}. Left for a person: {held:,}. Pages read: {found.pages:,}.")
        if self.review and rows is None:
            write_review(self.review, drafts, found)
            _say(f"Edit the column `alt` of {self.review}, and then run the same command with --write.")
        elif ready and not self.write:
            _say("Nothing was changed. To apply this, add --write.")
        elif held and not self.review:
            _say("To write the rest in a spreadsheet, use --review FILE.")
        sys.exit(1 if failed or found.failed else 0)

    def _survey(self) -> Survey:
        found = survey(self.target.resolve(), self.exclude, self.placeholders)
        self._list(found, found.skipped | found.failed)
        if not found.pages and not found.failed:
            raise InvalidRequest(f"{self.target} holds no page to read. Those end in {' '.join(SUFFIXES)}.")
        if found.placeholders:
            _say(
                f'Alt texts that are only a file\'s name or a word such as "image": {found.placeholders:,}. '
                "They stay, unless you add --placeholders."
            )
        return found

    def _describe(self, found: Survey, needs: Sequence[Need]) -> list[Draft]:
        drafts: list[Draft] = []

        async def describe(library: Describer) -> None:
            models = f"{version('scenewise')} {DETAILED_VERSION} {await retrying(library.caption_id)}"
            with self._journal_file(found.root) as file, progress_bar(len(needs)) as bar:
                journal, max_mb = Journal(file, models), self.settings.max_body_mb
                drafter = Drafter(library, journal, self.options, self.min_confidence, max_mb)
                for _, task in started(drafter.draft, needs, at_once=4):
                    drafts.append(await task)
                    with bar.external_write_mode() if sys.stdout.isatty() else nullcontext():
                        print(self._shown(found, drafts[-1]), end="", flush=True)
                    bar.update()

        if needs:
            connection.run_without_collections(self.settings, describe)
        return drafts

    def _journal_file(self, root: Path) -> TextIO:
        folder = cache_root(self.settings.cache_dir) / "alt-text"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
            return (folder / f"{name}.jsonl").open("a+", encoding="ascii", errors="replace")
        except OSError as error:
            message = f"Captions cannot be kept in {folder}. {cause_of(error)} Give another --cache-dir."
            raise StartupError(message) from error

    def _path(self, found: Survey, path: Path) -> Path:
        """A path starts as the user typed it, so that a terminal or an editor can open it."""
        return (self.target if self.target.is_dir() else self.target.parent) / found.name(path)

    def _where(self, found: Survey, place: Place) -> str:
        return _one_line(f"{self._path(found, place.page)}:{place.line}: {place.gap.label}")

    def _shown(self, found: Survey, draft: Draft) -> str:
        first, *others = draft.need.places
        lines = [self._where(found, first) + (f" (and {len(others):,} more)" if others else "")]
        confidence = "" if draft.confidence is None else f" ({draft.confidence:.0%})"
        if draft.doubt:
            lines.append(
                f"  ? {draft.doubt}" + (f" Suggested: {draft.text}{confidence}" if draft.text else "")
            )
        else:
            lines.append(f"  + {draft.text or '(decoration)'}{confidence}")
        return "".join(f"{_one_line(line)}\n" for line in lines)

    def _list(self, found: Survey, causes: Mapping[Path, str]) -> None:
        for path, cause in causes.items():
            _say(_one_line(f"scenewise: {self._path(found, path)}: {cause}"))


def _one_line(text: str) -> str:
    """A page's text must not move the terminal's cursor."""
    return "".join(" " if one < " " or "\x7f" <= one <= "\x9f" else one for one in text)


def _say(message: str) -> None:
    sys.stdout.flush()
    print(message, file=sys.stderr)
