"""The review file, which a person edits in a spreadsheet. What stands in its column `alt` is written."""

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from turbohtml.detect import detect

from scenewise.errors import InvalidRequest
from scenewise.site.drafts import Draft
from scenewise.site.needs import Need
from scenewise.site.survey import Survey, cause_of
from scenewise.spreadsheet import csv_header, csv_row, read_rows, unguarded

_COLUMNS = ("picture", "alt", "suggestion", "confidence", "note", "context", "page", "line", "uses", "id")
_DECORATION = ("decoration", "decorative", '""')
_FORMULA_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|N/A|ERROR!)|Err:\d+")


@dataclass(frozen=True)
class Row:
    number: int
    id: str
    alt: str
    page: str


def write_review(path: Path, drafts: Sequence[Draft], survey: Survey) -> None:
    """The rows that need a person come first."""
    text = io.StringIO(newline="")
    text.write(csv_header(_COLUMNS))
    for draft in sorted(drafts, key=lambda draft: not draft.doubt):
        need, place = draft.need, draft.need.places[0]
        picture = survey.name(need.picture) if isinstance(need.picture, Path) else place.gap.label
        texts = ("", draft.text) if draft.doubt else (draft.text, "")
        confidence = "" if draft.confidence is None else f"{draft.confidence:.2f}"
        where = survey.name(place.page), str(place.line), str(len(need.places))
        text.write(csv_row([picture, *texts, confidence, draft.doubt, need.context, *where, need.id]))
    try:
        with path.open("xb") as file:
            file.write(text.getvalue().encode(errors="replace"))
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be written. {cause_of(error)}") from error


def read_review(path: Path) -> list[Row]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if (detect(data).encoding or "").startswith("UTF-16") else "utf-8")
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be read. {cause_of(error)}") from error
    except UnicodeError as error:
        raise InvalidRequest(f'{path} is not in UTF-8. Save it again as "CSV UTF-8".') from error
    header: list[str] = []
    rows = []
    for number, cells in enumerate(read_rows(text)[0], 1):
        texts = [unguarded(cell.text).strip() for cell in cells]
        if not header:
            header = names if {"id", "alt"} <= set(names := [text.lower() for text in texts]) else []
            continue
        values = defaultdict(str, zip(header, texts, strict=False))
        if _FORMULA_ERROR.fullmatch(alt := values["alt"]):
            raise InvalidRequest(
                f"{path}, row {number}: the spreadsheet took the alt text for a formula, and saved {alt}. "
                "Type it again after an apostrophe."
            )
        if alt and not re.fullmatch(r"p[0-9a-f]+-[0-9a-f]+", values["id"]):
            raise InvalidRequest(
                f"{path}, row {number}: the id is missing or changed, or the cells have moved."
            )
        rows += [Row(number, values["id"], alt, values["page"])] if values["id"] else []
    if not header:
        raise InvalidRequest(f"{path} is not a review file in CSV, since it has no columns `id` and `alt`.")
    return rows


def reviewed_drafts(
    rows: Sequence[Row], needs: Sequence[Need], survey: Survey
) -> tuple[list[Draft], list[Row]]:
    """Return a draft for each need, and the rows that match none.

    A row's id names the picture's content and its context, so a page may be edited after the review. If the
    context has changed too, the row still holds for the same picture on the same page.
    """
    by_id: dict[str, list[Row]] = defaultdict(list)
    by_page: dict[tuple[str, str], list[Row]] = defaultdict(list)
    ids = {need.id for need in needs}
    for row in rows:
        by_id[row.id].append(row)
        if row.id not in ids:
            by_page[row.id.partition("-")[0], row.page].append(row)
    drafts, used = [], set[Row]()
    for need in needs:
        picture, pages = need.id.partition("-")[0], {survey.name(place.page) for place in need.places}
        matches = by_id.get(need.id) or [row for page in pages for row in by_page.get((picture, page), [])]
        draft = Draft(need, doubt="The review file has no text for it.")
        if len({row.alt for row in matches}) > 1:
            numbers = " and ".join(str(row.number) for row in matches)
            draft = Draft(need, doubt=f"Rows {numbers} of the review file give it different texts.")
        elif matches and (alt := matches[0].alt):
            draft = _as_decoration(need) if alt.lower().strip("[]().") in _DECORATION else Draft(need, alt)
        drafts.append(draft)
        used.update(matches)
    return drafts, [row for row in rows if row.alt and row not in used]


def _as_decoration(need: Need) -> Draft:
    gaps = [place.gap for place in need.places]
    if any(gap.link is not None for gap in gaps):
        return Draft(need, doubt="It is all that a link holds, so it cannot be decoration.")
    if any(gap.slot.syntax != "attribute" or gap.drawing for gap in gaps):
        return Draft(
            need, doubt='Only <img alt=""> and aria-hidden mark decoration, so edit the page itself.'
        )
    return Draft(need)
