"""A Need is one alt text to decide on. All places that show a picture in the same sense share it."""

import base64
import hashlib
import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

from scenewise.errors import InvalidRequest
from scenewise.library.folder.files import hash_file
from scenewise.site.pages import HTML, MARKDOWN, Page
from scenewise.site.pictures import Files, names_a_picture, without_query
from scenewise.site.survey import Place, Survey

_MOST_CONTEXTS = 3
"""A picture with more contexts than this, such as a logo, does not take its meaning from them."""
_PAGE_ENDINGS = ("", "/index.html", ".html", ".md", ".mdx", "/index.md")


@dataclass(frozen=True)
class Need:
    picture_id: str
    """A digest of the picture, or of its address if it cannot be read."""
    context: str = ""
    destination: str = ""
    """The title of the page that a link leads to, if the picture is all that the link holds."""
    leads_away: bool = False
    """It is all that a link holds, and the link's destination is unknown."""
    doubt: str = ""
    picture: Path | bytes | None = field(default=None, compare=False)
    places: list[Place] = field(default_factory=list, compare=False)

    @property
    def id(self) -> str:
        """The letter keeps a spreadsheet from reading it as a number."""
        sense = json.dumps([self.context, self.destination, self.leads_away, self.doubt])
        return f"p{self.picture_id[:12]}-{_digest(sense.encode())[:8]}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def find_needs(survey: Survey, site_url: str | None) -> list[Need]:
    finder = _Finder(survey, site_url)
    each = [finder.need(place) for place in survey.places]
    contexts: dict[str, Counter[str]] = defaultdict(Counter)
    for need in each:
        contexts[need.picture_id][need.context] += 1
    settled = {
        picture_id: counts.most_common(1)[0][0] if 2 * max(counts.values()) > counts.total() else ""
        for picture_id, counts in contexts.items()
        if len(counts) > _MOST_CONTEXTS
    }
    needs: dict[Need, Need] = {}
    for need, place in zip(each, survey.places, strict=True):
        need = replace(need, context=settled.get(need.picture_id, need.context))
        needs.setdefault(need, need).places.append(place)
    return list(needs)


class _Finder:
    def __init__(self, survey: Survey, site_url: str | None) -> None:
        self._survey, self._files = survey, Files(survey.root, site_url)
        self._hash_file, self._title = cache(hash_file), cache(_title_of)

    def need(self, place: Place) -> Need:
        gap = place.gap
        try:
            picture = self._picture(place)
            picture_id = _digest(picture) if isinstance(picture, bytes) else self._hash_file(str(picture))
            if picture_id is None:
                raise InvalidRequest("Its file cannot be read.")
        except InvalidRequest as error:
            # Only a URL means the same picture on every page.
            page = "" if "//" in gap.label else self._survey.name(place.page)
            return Need(_digest(json.dumps([page, gap.label]).encode()), gap.context, doubt=str(error))
        if gap.link is None or names_a_picture(gap.link):
            return Need(picture_id, gap.context, doubt=gap.doubt, picture=picture)
        title = self._destination(place, gap.link)
        return Need(picture_id, title or gap.context, title, not title, gap.doubt, picture)

    def _picture(self, place: Place) -> Path | bytes:
        if place.gap.drawing:
            return place.gap.drawing
        errors = []
        for address in place.gap.addresses:
            try:
                if address.lower().startswith("data:"):
                    return _data_in(address)
                return self._files.find(address, place.page, place.gap.base)
            except InvalidRequest as error:
                errors.append(error)
        raise errors[0] if errors else InvalidRequest("It has no address.")

    def _destination(self, place: Place, link: str) -> str:
        """A link to `prices.html` or `prices/` may mean the page that is built from `prices.md`."""
        path = without_query(link)
        for address in filter(None, dict.fromkeys([path, re.sub(r"\.html$|(?<=\w)/$", "", path)])):
            with suppress(OSError, InvalidRequest):
                return self._title(self._files.find(address, place.page, place.gap.base, _PAGE_ENDINGS))
        return ""


def _title_of(path: Path) -> str:
    return Page(path).title() if path.suffix.lower() in (*HTML, *MARKDOWN) else ""


def _data_in(uri: str) -> bytes:
    kind, _, content = uri.partition(",")
    data = unquote_to_bytes(content)
    try:
        return base64.b64decode(data + b"==") if kind.lower().rstrip().endswith("base64") else data
    except ValueError as error:
        raise InvalidRequest("Its data URI is damaged.") from error
