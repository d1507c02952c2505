"""All CSV is written here, in the dialect that spreadsheets open safely, and read as they save it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

_FORMULA = re.compile(r"[\s\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_NAMED_DELIMITER = re.compile(r"\ufeff?sep=(.)\r?\n")


def csv_header(columns: Iterable[str]) -> str:
    """Return the first row, after the byte order mark without which Excel does not read UTF-8."""
    return "\ufeff" + csv_row(columns)


def csv_row(cells: Iterable[str]) -> str:
    """Return one row, ending in CR LF. Write it to a stream that does not translate line ends."""
    return ",".join(map(csv_cell, cells)) + "\r\n"


def csv_cell(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, so such a cell gets a leading apostrophe."""
    return '"' + "'" * bool(_FORMULA.match(text)) + text.replace('"', '""') + '"'


def unguarded(text: str) -> str:
    """Take off the apostrophe that `csv_cell` adds, which spreadsheets save again."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


class Cell(NamedTuple):
    text: str
    start: int
    end: int


def read_rows(text: str) -> tuple[list[list[Cell]], str]:
    """Return the rows and the delimiter. Unlike the csv module, this says where each cell is in the text."""

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in islice(_rows(text, delimiter), 100) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    named = _NAMED_DELIMITER.match(text)
    delimiter = named[1] if named else max(",;\t|", key=evenness)
    return list(_rows(text, delimiter, named.end() if named else 0)), delimiter


def _rows(text: str, delimiter: str, start: int = 0) -> Iterator[list[Cell]]:
    escaped, row = re.escape(delimiter), list[Cell]()
    cell = re.compile(rf'((?: *"((?:[^"]+|"")*+)")?([^{escaped}\r\n]*))({escaped}|\r*\n|\r|\Z)')
    for found in cell.finditer(text, start or int(text.startswith("\ufeff"))):
        if not row and not found[0]:
            return
        row.append(Cell((found[2] or "").replace('""', '"') + found[3], *found.span(1)))
        if found[4] != delimiter:
            yield row
            row = []
