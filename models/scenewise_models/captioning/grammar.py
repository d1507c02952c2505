"""Keeps captions in whole English: the classes of words, where a phrase ends, and the final wording.

A token is one of the vocabulary's W words, or a pointer: W + 2k copies the picture's name k, and W + 2k + 1
its plural.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from scenewise_models.captioning.vocabulary import END, FUNCTION_WORDS, Vocabulary
from scenewise_models.naming.lexicon import Lexicon, Name, indefinite_article

_ADJECTIVES = (
    "black blue brown gray green grey pink purple red white yellow tan beige silver dark bright colorful "
    "small large big little tall long old young wooden empty shiny colored striped furry"
)
"""Orange is left out, since it is a noun too."""
_PREPOSITIONS = (
    "in on at to with by for from into onto near next under underneath beneath below over above down up out "
    "off through around across behind beside between along alongside inside outside against during among atop"
)
_JOINING = "and or but that which who while as is are has have"
_SINGULAR, _PLURAL = "a an one", "two three four five six seven eight nine ten several many few"
_POSSESSIVE = "his her its their 's"
_COLLECTIVE = "couple pair group bunch herd flock row"
_PLACES_IN = ("field", "forest", "park", "yard", "water", "river", "lake", "ocean")
_PLACES_ON = ("floor", "ground", "street", "road", "sidewalk", "beach", "court", "runway", "tarmac", "slope")


class Grammar:
    def __init__(self, vocabulary: Vocabulary, lexicon: Lexicon) -> None:
        self.vocabulary, self._lexicon, self._size = vocabulary, lexicon, len(vocabulary)

        def known(words: str) -> set[int]:
            return vocabulary.known(words.split())

        self.function_words = vocabulary.known(FUNCTION_WORDS)
        self.nouns = {
            number: lexicon.forms[word][0] for word, number in vocabulary.ids.items() if word in lexicon.forms
        }
        """Gives the lexicon's name for each word that is one."""
        self.adjectives, self._and = known(_ADJECTIVES), known("and")
        self.openers = known(_PREPOSITIONS) | known(_JOINING)
        self.singular, self.plural, self.possessive = known(_SINGULAR), known(_PLURAL), known(_POSSESSIVE)
        self.determiners = known("the some") | self.singular | self.plural | self.possessive
        self._collective, self._of = known(_COLLECTIVE), known("of")

    def name_of(self, token: int, names: Sequence[int]) -> int | None:
        return names[(token - self._size) // 2] if token >= self._size else self.nouns.get(token)

    def phrase_ends(self, tokens: Sequence[int], names: Sequence[int]) -> list[int]:
        """Returns each length at which the caption is whole: "a bird | sitting on a branch | in the snow"."""
        said, tokens, ends, is_possessed = tokens, self.with_verbs(tokens, names), [], False
        for place, (token, following) in enumerate(pairwise(tokens), start=1):
            if token in self.determiners:  # "A man with his arm" is not whole.
                is_possessed = token in self.possessive
            is_noun = said[place - 1] >= self._size or token in self.nouns
            is_noun |= (
                place > 1 and f"{self._word(tokens[place - 2])} {self._word(token)}" in self._lexicon.forms
            )
            is_colour = following in self._and and self._word(token) in ("orange", "gold", "silver", "light")
            if is_noun and not is_possessed and not is_colour and self.opens_a_phrase(tokens[place:]):
                ends.append(place)
        return [*ends, len(tokens)]

    def words(self, tokens: Sequence[int], names: Sequence[int]) -> list[tuple[str, int]]:
        """Returns the caption's words with the right articles and plurals, each with its token's place."""
        texts = [self._word(token) for token in tokens]
        parsed, articles = [*tokens[:2], *self.with_verbs(tokens[2:], names)], dict[int, str]()
        for place, token in enumerate(tokens):
            if token >= self._size:
                name = self._lexicon.names[names[(token - self._size) // 2]]
                texts[place], articles[place] = name.text, name.article
                if parsed[place] == token:
                    self._agree(name, place, parsed, texts)
        _mend_on_top_of(texts)
        written: list[tuple[str, int]] = []
        for place, text in enumerate(texts):
            if text in ("a", "an") and place + 1 < len(texts):
                text = articles.get(place + 1) or indefinite_article(texts[place + 1])
            if text == "'s" and written:
                written[-1] = written[-1][0] + text, written[-1][1]
            else:
                written += [(word, place) for word in text.split()]
        return written

    def fits(self, tokens: Sequence[int], names: Sequence[int], most_words: int) -> bool:
        """Most captions need not be worded to tell, since a name adds at most "pair of" and its own words."""
        copied = (self._lexicon.names[names[(one - self._size) // 2]] for one in tokens if one >= self._size)
        bound = len(tokens) + sum(2 + max(one.text.count(" "), one.plural.count(" ")) for one in copied)
        return bound <= most_words or len(self.words(tokens, names)) <= most_words

    def is_verb(self, name: int) -> bool:
        """Tells whether the name can follow a subject, as "rock climbing" can."""
        entry = self._lexicon.names[name]
        return entry.topic == "activities" and entry.number == "mass" and entry.text.endswith("ing")

    def is_collective(self, pair: Sequence[int]) -> bool:
        return pair[0] in self._collective and pair[-1] in self._of

    def with_verbs(self, tokens: Sequence[int], names: Sequence[int]) -> list[int]:
        """Puts a plain verb in the place of each pointer at one, such as "rock climbing"."""
        return [
            self.vocabulary.ids.get("standing", token)
            if token >= self._size and self.is_verb(names[(token - self._size) // 2])
            else token
            for token in tokens
        ]

    def _agree(self, name: Name, place: int, tokens: Sequence[int], texts: list[str]) -> None:
        """Writes the name at `place`, and makes it agree with the determiner of its phrase."""
        is_plural = (tokens[place] - self._size) % 2 == 1
        rest = tokens[place + 1 :]
        is_head = not rest or self.opens_a_phrase(rest) or self._word(rest[0]) == "of"
        start = place - 1
        while start >= 0 and not self._bounds_a_noun_phrase(tokens, start):
            start -= 1
        determiner = tokens[start] if start >= 0 and is_head else END
        if determiner in self.singular:
            is_plural = False
            if name.number != "count":
                texts[start] = {"pair": "a pair of", "the": "the"}.get(name.number, "")
        is_many = is_head and start > 0 and self.is_collective(tokens[start - 1 : start + 1])
        texts[place] = name.plural if is_plural or is_many or determiner in self.plural else name.text

    def _bounds_a_noun_phrase(self, tokens: Sequence[int], place: int) -> bool:
        token = tokens[place]
        if token in self._and:
            return not (place and tokens[place - 1] in self.adjectives)
        follows_a_noun = place > 0 and (tokens[place - 1] >= self._size or tokens[place - 1] in self.nouns)
        is_verb = follows_a_noun and self._word(token).endswith(("ing", "s"))
        return is_verb or token in self.determiners or token in self.openers or token in self.function_words

    def opens_a_phrase(self, rest: Sequence[int]) -> bool:
        word, following = self._word(rest[0]), self._word(rest[1]) if len(rest) > 1 else ""
        if word.endswith("ed"):  # "parked on" opens one, but "snow covered slope" and "bed on" do not.
            return rest[0] not in self.nouns and len(rest) > 1 and rest[1] in self.openers
        if word.endswith("ing"):  # "riding" opens one, but "building" and "living room" do not.
            name = self._lexicon.index.get(f"{word} {following}", self.nouns.get(rest[0]))
            return name is None or self._lexicon.names[name].topic == "activities"
        return rest[0] in self.openers

    def _word(self, token: int) -> str:
        return self.vocabulary.words[token] if token < self._size else ""


def _mend_on_top_of(texts: list[str]) -> None:
    """The decoders overuse it, as in "standing on top of a field"."""
    for place in range(len(texts) - 3):
        if texts[place : place + 3] == ["on", "top", "of"]:
            phrase = list(takewhile(lambda word: word not in _PREPOSITIONS.split(), texts[place + 3 :]))
            if phrase and phrase[-1] in _PLACES_IN + _PLACES_ON:
                texts[place : place + 3] = "in" if phrase[-1] in _PLACES_IN else "on", "", ""
