"""The gaps in a CSV file that has a column of pictures' paths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from scenewise.errors import InvalidRequest
from scenewise.site.gaps import Gap, Slot
from scenewise.site.html import says_nothing
from scenewise.site.pictures import mentions_a_picture, names_a_picture
from scenewise.spreadsheet import Cell, read_rows, unguarded

_ALT = re.compile(r"(?<![a-z])alt(ernative)?[\W_]*(te?xt|tag)?(?![a-z])")
_NAMES = re.compile(r"(?!.*(file|image|photo|picture)).*(title|name|product|caption|description)")


@dataclass(frozen=True)
class Table:
    gaps: list[Gap] = field(default_factory=list)
    new_column: list[Slot] = field(default_factory=list)
    """These insertions add a column `alt` to a table that has none."""


def read_table(text: str) -> Table:
    if not mentions_a_picture(text):  # A site's data files can be large.
        return Table()
    rows, delimiter = read_rows(text)
    rows = [row for row in rows if len(row) > 1 or row[0].text.strip()]
    at = _header_row(rows)
    if at is None:
        return Table()
    header, body = [_spaced(cell.text) for cell in rows[at]], rows[at + 1 :]
    pictures = [column for column in range(len(header)) if _holds_pictures(body, column, header[column])]
    alts = [column for column, name in enumerate(header) if _ALT.search(name) and column not in pictures]
    if not pictures or {"alt", "suggestion", "id"} <= set(header):  # The second is a review file.
        return Table()
    for row in body:
        if any(re.match(r' *"(?![^"]*")', text[cell.start : cell.end]) for cell in row):
            line = text.count("\n", 0, row[0].start) + 1
            raise InvalidRequest(f"A quotation mark on line {line} is never closed.")

    new_column: list[Slot] = []
    if not alts:
        width = max(map(len, rows[at:]))
        for row in rows[at:]:
            added = delimiter * (width + 1 - len(row)) + "alt" * (row is rows[at])
            new_column.append(Slot(row[-1].end, row[-1].end, "cell", added))
    pairs = {_pictures_of(alt, pictures, header): alt for alt in reversed(alts)} or {pictures[0]: width}
    names = [column for column, name in enumerate(header) if _NAMES.match(name) and column not in alts]
    names.sort(key=lambda column: "description" in header[column])

    gaps = []
    for row in body:
        context = next(filter(None, (_text(row, column) for column in names if column not in pictures)), "")
        for picture, alt in pairs.items():
            address, written = _text(row, picture), _text(row, alt)
            if address and (not written or says_nothing(written, (address,))):
                padding = "" if new_column else delimiter * (alt + 1 - len(row))
                start, end = row[alt][1:] if alt < len(row) else (row[-1].end, row[-1].end)
                slot = Slot(start, end, "cell", padding)
                gaps.append(Gap(slot, (address,), context[:200], is_placeholder=bool(written)))
    return Table(gaps, new_column)


def _spaced(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _text(row: Sequence[Cell], column: int) -> str:
    return unguarded(row[column].text).strip() if column < len(row) else ""


def _header_row(rows: Sequence[Sequence[Cell]]) -> int | None:
    """Titles may stand above the header, which is the first row that is as wide as the pictures' rows."""
    first = next((at for at, row in enumerate(rows) if any(names_a_picture(c.text) for c in row)), None)
    if first == 0:
        raise InvalidRequest("It lists pictures, but has no header. Add one, with a column `alt`.")
    filled = [sum(bool(cell.text.strip()) for cell in row) for row in rows[: first or 0]]
    return filled.index(max(filled)) if filled else None


def _holds_pictures(body: Sequence[Sequence[Cell]], column: int, name: str) -> bool:
    cells = list(filter(None, (_text(row, column) for row in body)))
    is_alt_text = _ALT.search(name) and not re.search("image|photo|picture", _ALT.split(name)[-1])
    return not is_alt_text and 2 * sum(map(names_a_picture, cells)) >= max(len(cells), 1)


def _pictures_of(alt: int, pictures: Sequence[int], header: Sequence[str]) -> int:
    """`image2_alt` belongs to `image2`. Otherwise it is the nearest column before, or else after."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W\d_]+|\d+", name))

    def closeness(column: int) -> tuple[int, bool, int]:
        return len(words(header[column]) & words(header[alt])), column < alt, -abs(alt - column)

    return max(pictures, key=closeness)
