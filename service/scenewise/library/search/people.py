"""The people that a query names. The model cannot tell Emma by sight, so her name must be on the photo."""

from scenewise.domain.english import is_common
from scenewise.domain.text import name_key
from scenewise.library.search.context import Context
from scenewise.library.search.wording import ARTICLES, BREAK, Wording, pattern

_NAME = pattern(rf"(?<![^\s,(\-{BREAK}])([^\W\d_]{{2,16}})(?:'s)?(?![\w'-]|\.\w)")
_NEGATIONS = frozenset(("without", "not", "no", "except", "excluding"))


def claim_people(wording: Wording, context: Context) -> None:
    """Names alone are left to the search for exact words, and so are alternatives such as "Emma or Tom"."""
    names = [
        found for found in _NAME.finditer(wording.open) if _could_be_a_name(*found.span(1), wording, context)
    ]
    keys = [name_key(found[1]) for found in names]
    if not names or " or " in wording.open or not context.vocabulary.has(["people"], keys):
        return
    people: list[tuple[int, int, int]] = []
    for found, key in zip(names, keys, strict=True):
        if context.vocabulary.has(["people"], [key]):
            goes_on = people and people[-1][1] + 1 == found.start()
            people.append((people.pop()[0] if goes_on else found.start(), found.end(1), found.end()))
    has_content = wording.has_content_besides(*((start, end) for start, _, end in people))
    for start, name_end, end in people:
        if has_content or _NEGATIONS.intersection(wording.before(start)[:1]):
            name = wording.typed[start:name_end]
            wording.claim_condition(
                start, end, "person", name.title() if name.islower() else name, {"words": name}
            )


def _could_be_a_name(start: int, end: int, wording: Wording, context: Context) -> bool:
    """Rose is a person in "a walk with Rose", but not in "Rose garden" or "a rose"."""
    word, previous = wording.open[start:end], "".join(wording.before(start)[:1])
    following = wording.next_word(end)
    if not (is_common(word) or word in context.things):
        return previous not in ARTICLES and not context.is_in_a_thing(previous, word, following)
    goes_on_as_a_noun = following and not following.endswith("ing")
    return wording.is_capitalised(start) or (wording.typed[start].isupper() and not goes_on_as_a_noun)
