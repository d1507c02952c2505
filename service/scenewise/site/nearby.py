"""The words near a picture, which steer its caption."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

from turbohtml import Document, Element, Node, Text

from scenewise.site.templates import plain_words

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LONGEST = 200
_NAVIGATION = "nav, footer, body > header, [role=navigation], [role=banner], [role=contentinfo]"
_UNREAD = ("script", "style", "noscript", "svg")


def words_in(element: Element) -> str:
    """Return the start of an element's text, without the sign with which a heading links to itself."""
    text = ""
    for node in element.descendants:
        if isinstance(node, Text) and getattr(node.parent, "tag", None) not in _UNREAD:
            text += node.data if node.data.strip() else " "
        elif isinstance(node, Element) and node.tag in ("br", "p", "div", "td", "li"):
            text += " "
        if len(text) > 10 * _LONGEST:
            break
    return plain_words(text).rstrip("¶#§\uf0c1\u200b ")


def title_of(document: Document) -> str:
    """A page's one main heading is its name, without the site's name that <title> adds."""
    headings = [heading for heading in document.select("h1") if not heading.closest(_NAVIGATION)]
    named = headings if len(headings) == 1 else document.select("head > title")
    return words_in(named[0])[:_LONGEST] if named else ""


class Nearby:
    """A heading covers the smallest element round it that holds a picture.

    So the name on one product's card is never given to the picture on the next.
    """

    def __init__(self, document: Document) -> None:
        self._title = title_of(document)
        self._pictures = Counter(holder for one in document.select("img") for holder in one.ancestors)
        self._order = {one: at for at, one in enumerate(document.iter_elements(["img", "svg", *_HEADINGS]))}
        self._headings: dict[Node, list[Element]] = defaultdict(list)
        for heading in document.iter_elements(_HEADINGS):
            scope = next((one for one in heading.ancestors if one in self._pictures), document)
            if not heading.closest(_NAVIGATION):
                self._headings[scope].append(heading)

    def words(self, picture: Element) -> str:
        own = plain_words(picture.attr("title") or "")
        figure = picture.closest("figure")
        caption = figure.select_one("figcaption") if figure else None
        found = [own, words_in(caption)] if caption else [own]
        if not any(found) and not picture.closest(_NAVIGATION):
            found = [next(filter(None, self._round(picture)), "")]
        text = ". ".join(dict.fromkeys(part.rstrip(". ") for part in found if part))
        return text if len(text) <= _LONGEST else text[:_LONGEST].rpartition(" ")[0] or text[:_LONGEST]

    def _round(self, picture: Element) -> Iterator[str]:
        for holder in picture.ancestors:
            is_alone = self._pictures[holder] <= 1
            if headings := self._headings.get(holder):
                earlier = bisect(headings, self._order.get(picture, 0), key=self._order.__getitem__)
                if earlier or is_alone:
                    yield words_in(headings[max(earlier - 1, 0)])
            elif is_alone and isinstance(holder, Element) and holder.tag in ("a", "li", "td", "div"):
                yield label if len(label := words_in(holder)) <= _LONGEST // 2 else ""
        yield self._title
