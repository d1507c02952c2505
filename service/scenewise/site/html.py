"""The gaps in HTML, which is parsed as a browser parses it."""

import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

import turbohtml
from turbohtml import Element, Html

from scenewise.site import templates
from scenewise.site.gaps import Gap, Slot, is_icon_sized
from scenewise.site.nearby import Nearby, title_of, words_in

_PICTURES = "img, input[type=image i], svg"
_PASSED_OVER = (
    "[role=presentation i], [role=none i], [aria-hidden=true i], [aria-hidden=true i] *, "
    "svg *, selectedcontent *"  # These are parts of another picture, and copies that the parser makes.
)
# A lazy loader keeps the real address in one of these, and a blurred or empty picture in `src`.
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-srcset", "data-lazy-srcset")
_CANDIDATE = re.compile(r"([^\s,]\S*?)(?:,+(?:\s|$)|$|\s+([\d.]*)[^,]*)")
_SUPPLIES_ALT = re.compile(r"^(?!data-).*(?<![a-z])alt(?![a-z])|\{\{|\{\.\.\.|<|^v-bind$")
"""An attribute of such a name gives the alt text when the page is built or run, as `:alt` does in Vue."""
_SAYS_NOTHING = re.compile(
    r"(alt( text)?|image( alt text)?|img|photo|picture|untitled|enter image description here)[\s_-]*\d*"
)
_EMPTY_ELEMENT = re.compile(r"<(script|style|title|textarea|iframe)\b[^<>]*/>")
_TAG_NAME = re.compile(r"<[a-zA-Z]+")


def says_nothing(alt: str, addresses: tuple[str, ...]) -> bool:
    """Editors and site builders fill in the file's name, or a word such as "image"."""
    names = {unquote(address).rpartition("/")[2].lower() for address in addresses}
    said = unquote(alt).strip().lower()
    return said.rpartition("/")[2] in names - {""} or _SAYS_NOTHING.fullmatch(said) is not None


def gaps_in_html(text: str, *, is_xml: bool = False) -> list[Gap]:
    return list(Markup(templates.hide(text, templates.IN_HTML), is_xml=is_xml).gaps())


def title_of_html(text: str) -> str:
    return Markup(templates.hide(text, templates.IN_HTML)).title()


class Markup:
    """HTML whose template syntax is hidden."""

    def __init__(self, text: str, *, is_xml: bool = False) -> None:
        if is_xml:  # In HTML, <script/> opens a script that swallows the rest of the page.
            text = _EMPTY_ELEMENT.sub(lambda found: " " * len(found[0]), text)
        # The parser would count CR LF as one character.
        self._text = text.replace("\r", " ").replace("\ufeff", " ")
        self._document = turbohtml.parse(
            self._text, source_locations=True, allow_declarative_shadow_roots=False
        )

    def title(self) -> str:
        return title_of(self._document)

    @cached_property
    def _nearby(self) -> Nearby:
        return Nearby(self._document)

    @cached_property
    def _base(self) -> str:
        base = self._document.select_one("base[href]")
        return _value(base, "href") if base else ""

    def gaps(self) -> Iterator[Gap]:
        for picture in self._document.select(_PICTURES):
            if (
                not picture.matches(_PASSED_OVER)
                and not _is_labelled(picture)
                and (gap := self._gap(picture))
            ):
                yield gap

    def _gap(self, picture: Element) -> Gap | None:
        alt, is_drawing, addresses = picture.attr("alt"), picture.tag == "svg", _addresses(picture)
        is_placeholder = bool(alt and says_nothing(alt, addresses))
        if (alt or "").strip() and not is_placeholder:
            return None
        control = _control_of(picture)
        is_decoration = _value(picture, "role") != "img" if is_drawing else alt is not None
        if is_decoration and not control and not is_placeholder:
            return None
        return Gap(
            self._slot(picture, "aria-label" if is_drawing else "alt"),
            addresses,
            self._nearby.words(picture),
            self._base,
            _value(control, "href") if control and control.tag == "a" else None,
            picture.serialize(Html(xml=True)).encode() if is_drawing else None,
            _doubt(picture, control),
            is_placeholder,
        )

    def _slot(self, picture: Element, name: str) -> Slot:
        """A new attribute goes first, where no unquoted value, slash or template tag can be in its way."""
        location = picture.source_location
        assert location
        if span := location.attrs.get(name):
            spelled = self._text[span.start_offset : span.start_offset + len(name)]
            return Slot(span.start_offset, span.end_offset, "attribute", f'{spelled}="', '"')
        tag = _TAG_NAME.match(self._text, location.start_tag.start_offset)
        assert tag
        return Slot(tag.end(), tag.end(), "attribute", f' {name}="', '"')


def _value(element: Element, name: str) -> str:
    return templates.reveal(element.attr(name) or "").strip()


def _is_labelled(picture: Element) -> bool:
    if _value(picture, "aria-label") or _value(picture, "aria-labelledby"):
        return True
    if picture.tag == "svg":
        return any(title.text.strip() for title in picture.select("title"))
    return any(_SUPPLIES_ALT.search(templates.reveal(name)) for name in picture.attrs if name != "alt")


def _addresses(picture: Element) -> tuple[str, ...]:
    holder = picture.closest("picture")
    found: list[str] = []
    for element in [picture, *(holder.select("source") if holder else [])]:
        for name in [name for name in _LAZY if element.attr(name)] or ["src", "srcset"]:
            value = element.attr(name) or ""
            found += _largest_first(value) if name.endswith("srcset") else [value]
    addresses = dict.fromkeys(filter(None, (templates.reveal(address).strip() for address in found)))
    return tuple([address for address in addresses if not address.lower().startswith("data:")] or addresses)


def _largest_first(srcset: str) -> list[str]:
    def size(candidate: tuple[str, str]) -> float:
        return float(candidate[1]) if re.fullmatch(r"\d*\.?\d+", candidate[1]) else 1

    return [address for address, _ in sorted(_CANDIDATE.findall(srcset), key=size, reverse=True)]


def _control_of(picture: Element) -> Element | None:
    """Return the link or button that has no name but what this picture gives it."""
    control = picture.closest("a[href], button, input")
    if not control or any(_value(control, name) for name in ("aria-label", "aria-labelledby", "title")):
        return None
    if (control.select_one(_PICTURES) or picture) != picture:  # The first picture gives the name.
        return None
    if words_in(control) or templates.is_templated(templates.reveal(control.text)):
        return None
    others = control.select(_PICTURES)[1:]
    return None if any(_value(other, "alt") or _is_labelled(other) for other in others) else control


def _doubt(picture: Element, control: Element | None) -> str:
    if control and control.tag != "a":
        return "It is all that a button holds, so its text should say what the button does."
    if control and (picture.attr("alt") is not None and not _value(picture, "alt")):
        return "It is marked as decoration, but it is all that a link holds, so the link has no name."
    if not control and is_icon_sized(picture.attr("width"), picture.attr("height")):
        return "It is shown very small, so it is probably an icon or decoration."
    marked = picture.closest("[lang]")
    language = _value(marked, "lang") if marked else ""
    if re.match(r"(?!en\b)[a-z]{2,3}\b", language.lower().replace("_", "-")):
        return f"The page's language is '{language}', and captions are in English."
    return ""
