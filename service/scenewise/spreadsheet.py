"""All CSV is written here, in the dialect that spreadsheets open safely."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[\s\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def csv_header(columns: Iterable[str]) -> str:
    """Return the first row, after the byte order mark without which Excel does not read UTF-8."""
    return "\ufeff" + csv_row(columns)


def csv_row(cells: Iterable[str]) -> str:
    """Return one row, ending in CR LF. Write it to a stream that does not translate line ends.

    A spreadsheet runs a cell that begins like a formula, so such a cell gets a leading apostrophe.
    """
    escaped = ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]
    csv.writer(row := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(escaped)
    return row.getvalue()
