"""What a detailed caption may say, and where it may end. These rules see only text."""

import re
from collections.abc import Container, Iterator
from itertools import zip_longest

from scenewise_models.captioning.people import (
    COLOURS_OF_SKIN,
    GENDERED_WORDS,
    PEOPLE,
    SAID_INSTEAD,
    SENSITIVE_WORDS,
)
from scenewise_models.naming.lexicon import indefinite_article


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = _words(
    "black white gray grey red orange yellow green blue purple pink brown beige tan silver gold golden teal"
)
ABOUT_TEXT = _words(
    "says say saying reads read reading titled title entitled headline heading word words text texts phrase "
    "written writing labeled labelled named called name caption captioned quote message slogan letter "
    "letters lettering inscription inscribed stating states spells font"
)
"""SmolVLM misreads, so it stops where it would quote. The reader's words are added instead."""
JUST_TEXT = _words("text writing lettering")
"""A sentence may end with one of these."""
_GUESSES = _words(
    "likely possibly probably perhaps maybe presumably appears appear appearing seems seem suggesting "
    "suggests indicating indicates might may could known famous beautiful stunning majestic picturesque "
    "serene lovely charming cute adorable delicious handsome attractive amazing impressive breathtaking"
)
_ABOUT_THE_CAPTION = _words("i we you our your my this these here focal focus subject")
_OF_SKIN = _words("skinned complexion")
UNSAID = SENSITIVE_WORDS | _OF_SKIN | ABOUT_TEXT | _GUESSES | _ABOUT_THE_CAPTION

_BEGIN_A_PHRASE = _words(
    "with in on at near next beside behind under beneath over above below against across along around among "
    "through inside outside from for by during and while as that which where is are has including "
    "surrounded wearing holding showing shows featuring features depicting displaying displays standing "
    "sitting lying looking"
)
_NEVER_ENDS = _words("a an the of and or with is are its his her their that showing")
_NEVER_LAST = (
    (_BEGIN_A_PHRASE - {"outside"})
    | COLOURS
    | _words(
        "a an the of to or but into onto between its his her their some several many few other another each "
        "both two three four five six front top middle center side back one be been being was were have who "
        "large small big tall long short dark light bright old young wooden various different very close out "
        "up down shown seen visible depicts lot couple group variety number set made full such sits stands "
        "runs flows leads passes rests lies looks holds hangs flies swims grows rises walks "
        "left right there"
    )
)
_MAY_BE_LAST = _words(
    "smiling laughing flying swimming sleeping singing dancing setting clothing evening "
    "building painting drawing ceiling railing ring string wing awning"
)
_NEEDS_MORE = re.compile(r"\b(?:between (?!.* and )|(?:with|has) (?:his|her|its|their) (?:\S+ )?\S+$)")
_CLOSES_A_PHRASE = re.compile(r" (?:on$|(?:\w+ |(?:in front|on top) of |next to )(?:it|them|him|her$)\b)")
"""Such as the end of "with a river running through it", which belongs to what went before."""
_FILLER = re.compile(
    r",? (?:is|are|can be) (?:shown|depicted|pictured|displayed|seen|visible|present(?:ed)?|featured"
    r"|captured)\b"
    r"| (?:in|of) (?:the|this) (?:image|picture|photo|photograph|frame)\b"
)
_PARTICIPLES = {"is": "", "are": "", "has": " with", "sits": " sitting", "poses": " posing"} | {
    f"{verb}s": f" {verb}ing" for verb in ("stand", "hold", "look", "wear", "play", "walk", "rest", "hang")
}
_MAIN_VERB = re.compile(rf"(?<!who|hat|ich|and|hem) ({'|'.join(_PARTICIPLES)})(?= )")
_MEDIUM = re.compile(r"(black.and.white |grayscale )?(photo|photograph|image|picture)\b")
_NEUTRAL = {word: neutral for neutral, words in SAID_INSTEAD.items() for word in words.split()}
_WORD = re.compile(r"[^\s,.;:]+")


def endings(
    draft: str, fixed: int, is_whole: bool, nouns: Container[str], names: Container[str]
) -> Iterator[tuple[str, int]]:
    """Yields each beginning of `draft` that can stand as a sentence, shortest first, with its length.

    The first `fixed` characters are ours, and are not questioned. `is_whole` says that SmolVLM ended the
    sentence itself. After them, a word with a capital or a digit must be among `names`.
    """
    words = list(_WORD.finditer(draft))
    for word, following in zip_longest(words, words[1:]):
        end, after = word.end(), following[0] if following else ""
        if end < fixed:
            continue
        text, rest = _FILLER.sub("", draft[:end]), draft[end:]
        if end > fixed and (not _can_say(word[0], after, names) or _repeats(text)):
            return
        ends_a_clause = rest.startswith(",") and (word[0] in nouns or after.endswith("ing"))
        is_a_break = (after in _BEGIN_A_PHRASE or ends_a_clause) and not _CLOSES_A_PHRASE.match(rest)
        if end == fixed:
            can_end = word[0] not in _NEVER_ENDS and (is_a_break or after in ("", "of"))
        elif is_whole and not rest:
            can_end = text.split()[-1] not in _NEVER_ENDS
        else:
            can_end = is_a_break and _can_be_cut(text, nouns)
        if can_end and " " in text:
            yield text, end


def polished(text: str) -> str:
    """Mends the articles and verbs that our openings upset, and adds the full stop."""
    text = re.sub(r"\b([Aa])n? (?=(\w+))", lambda one: one[1] + indefinite_article(one[2])[1:] + " ", text)
    if re.match(r"An? [\w -]*\b(photo|photograph|painting|drawing|portrait|pair|close-up) of ", text):
        text = _MAIN_VERB.sub(lambda verb: _PARTICIPLES[verb[1]], text, count=1)
    text = re.sub(r" the (text|writing)$", r" \1", text)
    text = re.sub(r"\bwith (mustache|beard)\b(?!s)", r"with a \1", text)
    return f"{text}."


def in_neutral_words(text: str) -> str:
    text = re.sub(r"\bher(?=$|[,.]| (?:and|in|on|with|at)\b)", "them", text)
    text = re.sub(r"\b(?:fe)?male ", "", text)
    text = re.sub(r"[A-Za-z]+", lambda word: _NEUTRAL.get(word[0], word[0]), text)
    text = re.sub(
        r"\b([Aa]) person and (?:a )?person\b",
        lambda two: "Two people" if two[1] == "A" else "two people",
        text,
    )
    return re.sub(r"\b(people|children) and \1\b", r"\1", text)


def content_words(text: str) -> list[str]:
    words = _WORD.findall(_MEDIUM.sub("", text.lower()))
    return [word for word in words if word in COLOURS or word not in _NEVER_LAST]


def names_an_ape(text: str) -> bool:
    return bool(re.search(r"\b(ape|monkey|gorilla|chimp|chimpanzee|orangutan|baboon|primate)s?\b", text))


def is_gendered(text: str) -> bool:
    return not GENDERED_WORDS.isdisjoint(re.findall(r"[a-z]+", text.lower()))


def _can_say(word: str, following: str, names: Container[str]) -> bool:
    if word != word.lower() or any(map(str.isdigit, word)):
        return word.removesuffix("'s") in names or word in ("T-shirt", "TV")
    if word == "is" and following in ("a", "an"):  # It would be a definition.
        return False
    return (UNSAID.isdisjoint(word.split("-")) or word in JUST_TEXT) and not (
        word in COLOURS_OF_SKIN and following in PEOPLE
    )


def _can_be_cut(text: str, nouns: Container[str]) -> bool:
    word = text.split()[-1]
    if word in _NEVER_LAST or _NEEDS_MORE.search(text):
        return False
    if word.endswith("ing"):
        return word in _MAY_BE_LAST
    return word in nouns or not word.endswith(("ed", "ly", "'s"))


def _repeats(text: str) -> bool:
    """Tells a loop, such as "a man with a mustache and a mustache". A word may come again further on."""
    things = [word for word in _WORD.findall(text.lower()) if word not in _NEVER_LAST]
    return any(word in things[place + 1 : place + 3] for place, word in enumerate(things))
