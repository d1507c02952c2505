"""The kind of picture that a query asks for, as in "screenshots" and "receipts from IKEA"."""

from typing import Any

from scenewise.domain.english import STOP_WORDS, is_common
from scenewise.domain.filters import any_of
from scenewise.library.search.context import Context
from scenewise.library.search.wording import LINKS, Wording, pattern

_PAPERS: dict[str, list[dict[str, Any]]] = {
    "screenshot": [{"kind": "screenshot"}, {"words": "screenshot"}],
    "document": [{"kind": "document"}],
    "receipt": [{"tags": "receipt"}, {"keywords": {"in": ["receipt", "receipts"]}}],
    "invoice": [{"tags": "invoice"}, {"keywords": {"in": ["invoice", "invoices"]}}],
}
"""These are told apart by their words, so the rest of the query is sought among them."""
_BILLS = ("receipt", "invoice")
"""The model can take one for the other, or call it just a document. A shop's name then finds it anyway."""
_PICTURES = ("chart", "diagram", "map", "logo", "drawing", "painting")
"""A photo can also show one, so only their plurals are read as kinds."""
_KINDS = _PAPERS | {name: [{"kind": name}, {"tags": name}] for name in _PICTURES}
_KIND = pattern(
    rf"(?<![^\s-])(?:(?:scanned )?(screen ?(?:shot|grab|cap)|{'|'.join(_PAPERS)})s?"
    rf"|({'|'.join(_PICTURES)})s)(?![\w'-])"
)
_NEGATIONS = frozenset(("no", "not", "without", "except", "excluding", "than", "-"))


def claim_kinds(wording: Wording, context: Context) -> None:
    """The kind must be the query's subject: "a man holding a receipt" and "a receipt printer" have others."""
    for found in _KIND.finditer(wording.open):
        name = "screenshot" if found[0].startswith("screen") else found[1] or found[2]
        before, following = wording.before(found.start()), wording.next_word(found.end())
        others = [word for word in before if word not in STOP_WORDS | {"only"}]
        has_modifiers = len(others) <= 2 and others == before[: len(others)] and name in _PAPERS
        is_subject = not others or (has_modifiers and not any(map(_ends_a_subject, others)))
        is_plural = found[0].endswith("s")
        if before[:1] == ["a"] if is_plural else following and is_common(following):
            continue
        if (is_subject or _NEGATIONS.intersection(before[:2])) and context.has(any_of(ways := _KINDS[name])):
            if is_subject and name in _BILLS and wording.has_content_besides(found.span()):
                ways = [*ways, {"tags": {"in": [*_BILLS, "document"]}}]
            wording.claim_condition(*found.span(), "kind", f"{name.title()}s", any_of(ways))


def _ends_a_subject(word: str) -> bool:
    return word in LINKS or (
        word.endswith("ing") and word not in ("parking", "shopping", "banking", "booking")
    )
