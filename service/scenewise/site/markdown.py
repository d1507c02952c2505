"""The gaps in Markdown and MDX.

A page is turned into an outline in HTML, so that its images and the HTML within it are judged by one set of
rules. Each gap in the outline is then traced back to the source.
"""

import re
from bisect import bisect
from dataclasses import replace
from html import escape
from typing import Any

import pyromark
from pyromark import Options

from scenewise.site import templates
from scenewise.site.gaps import Gap, Slot
from scenewise.site.html import Markup, says_nothing
from scenewise.site.pictures import names_a_picture

_PARSER = pyromark.Markdown(options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES)
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\r?\n(?!\s*\n).*?^(?:\1|\.\.\.)[ \t]*\r?$", re.S | re.M)
_TITLE = re.compile(r"""^title\s*[:=][ \t]*["']?(\w(?:.*[^\s"'])?)""", re.M)
_ADMONITION = re.compile(r"^( *)((?:!!!|\?\?\?|===)[+!]? )(?=[\w\"])", re.M)
_MARKDOWN_HOLDER = re.compile(r"^[ \t]*<\w+\s[^<>\n]*(?<=\s)markdown\b[^<>\n]*>[ \t]*\r?$", re.M)
_JSX_HOLDER = re.compile(
    r"^[ \t]*</?(?:[A-Z]|(?:div|p|center|section|details|summary)\b)[^<>]*>[ \t]*\r?$"
    r"|^[ \t]++(?=<|```|~~~|.*!\[)",
    re.M,
)
_QUOTE_MARKS = re.compile(r"(?<=\n)[ \t>]*>(?=.*\S)")
_OWN_ATTRIBUTES = re.compile(r"\{[^}\n]*(\balt=|role=.?(presentation|none)|aria-hidden=.?true|aria-label)")
_TAGS = {"Paragraph": "p", "Item": "li", "TableCell": "section", "Link": "a"}
_IMAGE_TEXT = re.compile(r"!\[([^][]*)\]")


def gaps_in_markdown(text: str, *, is_mdx: bool = False) -> list[Gap]:
    may_have_gaps = re.search("<(img|svg|input)", text, re.IGNORECASE) or any(
        not alt.strip() or names_a_picture(alt) or says_nothing(alt, ()) for alt in _IMAGE_TEXT.findall(text)
    )
    return _Outline(text, is_mdx).gaps() if may_have_gaps else []


def title_of_markdown(text: str) -> str:
    return _Outline(text, is_mdx=False).markup.title()


def _named(event: Any) -> tuple[str, Any]:
    """The parser gives a name alone, or a dictionary from the name to its details."""
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _blank(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _as_commonmark(text: str, is_mdx: bool) -> str:
    """Rewrite what site builders add to Markdown, keeping every offset.

    An admonition or tab of MkDocs is indented like a list item. Markdown is read within an element that has
    the attribute `markdown`. In MDX it is read within any element, and indenting makes no code.
    """
    text = templates.hide(
        _FRONT_MATTER.sub(_blank, text), templates.IN_MDX if is_mdx else templates.IN_MARKDOWN
    )
    text = _ADMONITION.sub(lambda found: found[1] + "-   ".ljust(len(found[2]), "."), text)
    return (_JSX_HOLDER if is_mdx else _MARKDOWN_HOLDER).sub(_blank, text)


class _Outline:
    def __init__(self, text: str, is_mdx: bool) -> None:
        self._skipped = int(text.startswith("\ufeff"))
        text = re.sub(r"\r(?!\n)", "\n", text[self._skipped :])
        self._source = _as_commonmark(text, is_mdx)
        self._data = self._source.encode()
        self._counted = 0, 0
        self._parts: list[str] = []
        self._length = 0
        self._origins: list[tuple[int, int | Slot]] = []
        """Where a part starts in the outline, with its offset in the source or, for an image, its slot."""

        front = _FRONT_MATTER.match(text)
        title = _TITLE.search(front[0]) if front else None
        self._add(f"<title>{escape(title[1]) if title else ''}</title><body>")
        events: Any = _PARSER.events_with_range(self._source, merge_text=True)
        for event, span in events:
            self._read(event, span["start"], span["end"], events)
        self.markup = Markup("".join(self._parts), is_xml=is_mdx)

    def gaps(self) -> list[Gap]:
        return [replace(gap, slot=slot) for gap in self.markup.gaps() if (slot := self._traced(gap.slot))]

    def _traced(self, slot: Slot) -> Slot | None:
        def origin(offset: int) -> int | Slot:
            start, found = self._origins[bisect(self._origins, offset, key=lambda pair: pair[0]) - 1]
            return found if isinstance(found, Slot) else found + offset - start

        start, last = origin(slot.start - 1), origin(slot.end - 1)
        if isinstance(start, Slot):
            slot = start
        elif isinstance(last, int):
            slot = slot._replace(start=last + 1 - (slot.end - slot.start), end=last + 1)
            if slot.end - slot.start != last - start:  # The attribute is broken over lines with prefixes.
                return None
        return slot._replace(start=slot.start + self._skipped, end=slot.end + self._skipped)

    def _offset(self, byte: int) -> int:
        """The parser counts bytes. Counting on from the last answer keeps the work linear."""
        known, offset = self._counted
        self._counted = byte, offset + len(self._data[known:byte].decode())
        return self._counted[1]

    def _add(self, part: str, origin: int | Slot | None = None) -> None:
        if origin is not None:
            self._origins.append((self._length, origin))
        self._parts.append(part)
        self._length += len(part)

    def _read(self, event: Any, start: int, end: int, events: Any) -> None:
        kind, value = _named(event)
        match kind:
            case "Text" | "Code":
                self._add(escape(value, quote=False))
            case "Start":
                self._open(*_named(value), start, end, events)
            case "End":
                kind, level = _named(value)
                if tag := level if kind == "Heading" else _TAGS.get(kind):
                    self._add(f"</{tag}>")
            case "Html" | "InlineHtml":
                source = self._data[start:end].decode()
                if source.count(">") > value.count(">"):  # The tag goes on in the next line of a block quote.
                    source = _QUOTE_MARKS.sub(lambda found: " " * len(found[0]), source)
                self._add(source, self._offset(start))
            case "SoftBreak" | "HardBreak":
                self._add(" ")

    def _open(self, kind: str, details: Any, start: int, end: int, events: Any) -> None:
        if kind == "Image":
            self._read_image(details, start, end, events)
        elif kind == "Link":
            self._add(f'<a href="{escape(details["dest_url"])}" title="{escape(details["title"])}">')
        elif tag := details["level"] if kind == "Heading" else _TAGS.get(kind):
            self._add(f"<{tag}>")

    def _read_image(self, image: dict[str, str], start: int, end: int, events: Any) -> None:
        first, depth = self._offset(start) + len("!["), 1
        while depth:
            event = next(events)[0]
            depth += isinstance(event, dict) and "Image" in event.get("Start", ())
            depth -= event == {"End": "Image"}
        last = self._source.index("]", first)
        alt = self._source[first:last]
        # In `![name]` and `![name][]`, the text also names the reference, so it cannot change.
        if image["link_type"] not in ("Inline", "Reference") or "[" in alt or alt.endswith("\\"):
            alt = "Its own words"
        elif _OWN_ATTRIBUTES.match(templates.reveal(self._data[end : end + 300].decode(errors="ignore"))):
            alt = "Given by its attributes"
        attributes = {"src": image["dest_url"], "title": image["title"], "alt": alt.strip()}
        written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
        self._add(f"<img{written}>", Slot(first, last, "markdown"))
