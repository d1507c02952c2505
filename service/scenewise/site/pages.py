"""A Page is a file as it was read. Only its alt text can be changed, byte for byte."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import webencodings
from turbohtml.detect import detect

from scenewise.errors import InvalidRequest
from scenewise.site.gaps import Gap, Slot
from scenewise.site.html import gaps_in_html, title_of_html
from scenewise.site.markdown import gaps_in_markdown, title_of_markdown
from scenewise.site.tables import Table, read_table
from scenewise.spreadsheet import csv_cell

HTML = (".html", ".htm", ".xhtml", ".shtml")
MARKDOWN = (".md", ".markdown", ".mdown", ".mkd", ".mdx")
TABLES = (".csv", ".tsv")
MAX_PAGE_MB = 100

# Braces would start a template expression, and a bar would end a cell of a Markdown table.
_SPECIAL = {
    "attribute": re.compile(r'[&<>"{}|`]'),
    "markdown": re.compile(r"[<>{}|$~^\\`*_\[\]]|&(?=#?\w+;)"),
}
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {one: f"\\{one}" for one in "\\*_[]"}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")


class Page:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_PAGE_MB * 1_000_000:
            raise InvalidRequest(f"It is larger than {MAX_PAGE_MB} MB. Leave it out with --exclude.")
        self.path, self.data, self._suffix = path, path.read_bytes(), path.suffix.lower()
        # Only HTML can declare its encoding, and a browser does not take undeclared HTML for UTF-8.
        is_plain = self._suffix not in HTML and self.data.isascii()
        label = "utf-8" if is_plain else (detect(self.data).encoding or "utf-8").removesuffix("-SIG")
        encoding = webencodings.lookup(label)
        assert encoding
        self._encoding, self._codec = encoding.name, encoding.codec_info
        try:
            self.text: str = self._codec.decode(self.data, "surrogateescape")[0]
        except UnicodeError as error:
            raise InvalidRequest(f"It cannot be read as {self._encoding}.") from error

    def gaps(self) -> list[Gap]:
        if self._suffix in TABLES:
            return self.table.gaps
        if self._suffix in MARKDOWN:
            return gaps_in_markdown(self.text, is_mdx=self._suffix == ".mdx")
        return gaps_in_html(self.text, is_xml=self._suffix == ".xhtml")

    def title(self) -> str:
        return title_of_markdown(self.text) if self._suffix in MARKDOWN else title_of_html(self.text)

    @cached_property
    def table(self) -> Table:
        return read_table(self.text) if self._suffix in TABLES else Table()

    def with_lines(self, gaps: Iterable[Gap]) -> Iterator[tuple[int, Gap]]:
        """Yield the gaps in the order of the text, each after the number of its line."""
        line, offset, line_end = 1, 0, "\n" if "\n" in self.text else "\r"
        for gap in sorted(gaps, key=lambda gap: gap.slot.start):
            line, offset = line + self.text.count(line_end, offset, gap.slot.start), gap.slot.start
            yield line, gap

    def filled(self, texts: Mapping[Slot, str]) -> bytes:
        """Return the file with these alt texts.

        The old bytes are copied and not encoded again, since some encodings spell a character in two ways.
        """
        edits = [(slot, "") for slot in self.table.new_column]
        edits += [(slot, self._escaped(text, slot)) for slot, text in texts.items()]
        edits.sort(key=lambda edit: (edit[0].start, bool(edit[1]), edit[0].before))
        pieces, expected, offset, byte, previous = [], [], 0, 0, Slot(-1, -1, "cell")
        for slot, text in edits:
            # Two cells may be missing from the end of one row, and the second's padding includes the first's.
            before = slot.before.removeprefix(previous.before) if previous.end == slot.end else slot.before
            kept, added = self.text[offset : slot.start], before + text + slot.after
            size = len(self._encoded(kept))
            pieces += [self.data[byte : byte + size], self._encoded(added)]
            expected += [kept, added]
            offset, byte = slot.end, byte + size + len(self._encoded(self.text[slot.start : slot.end]))
            previous = slot
        data = b"".join([*pieces, self.data[byte:]])
        if self._codec.decode(data, "surrogateescape")[0] != "".join([*expected, self.text[offset:]]):
            raise InvalidRequest(f"It cannot be changed safely in {self._encoding}. Save it as UTF-8.")
        return data

    def _encoded(self, text: str) -> bytes:
        return self._codec.encode(text, "surrogateescape")[0]

    def _escaped(self, text: str, slot: Slot) -> str:
        text, is_unicode = " ".join(_CONTROL.sub(" ", text).split()), self._encoding.startswith("utf-")
        if slot.syntax == "cell":
            # An older encoding is a guess, and CSV has no way to write a character by its number.
            if not is_unicode and (
                new := [one for one in text if not one.isascii() and one not in self.text]
            ):
                raise InvalidRequest(
                    f"'{new[0]}' cannot be written safely in its encoding. Save it as UTF-8."
                )
            return csv_cell(text)
        text = _SPECIAL[slot.syntax].sub(lambda found: _ESCAPES.get(found[0], f"&#{ord(found[0])};"), text)
        return text if is_unicode else text.encode("ascii", "xmlcharrefreplace").decode()

    def save(self, data: bytes) -> None:
        """Replace the file in one step, so that a kill or a full disk leaves the old one whole."""
        if not os.access(self.path, os.W_OK):
            raise InvalidRequest("It is read-only.")
        handle, temporary = tempfile.mkstemp(prefix=".scenewise-", suffix=".tmp", dir=self.path.parent)
        try:
            with open(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(handle)
            status = self.path.stat()
            for owner in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
                with suppress(PermissionError):
                    os.chown(temporary, *owner)
            shutil.copystat(self.path, temporary)
            os.utime(temporary)
            if self.path.read_bytes() != self.data:
                raise InvalidRequest("It changed while it was being written. Run the command again.")
            os.replace(temporary, self.path)
        finally:
            Path(temporary).unlink(missing_ok=True)
