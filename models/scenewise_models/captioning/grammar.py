"""Keeps captions in whole English: which token may follow which, where a phrase ends, and the final wording.

A token is one of the vocabulary's W words, or a pointer: W + 2k copies the picture's name k, and W + 2k + 1
its plural.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile

from scenewise_models.captioning.people import COLOURS_OF_SKIN, PEOPLE
from scenewise_models.captioning.vocabulary import END, FUNCTION_WORDS, START, UNKNOWN, Vocabulary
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
_VERBS = "sitting standing laying lying riding walking holding playing"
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
        self._words_for = defaultdict[int, list[int]](list)
        for word, name in self.nouns.items():
            self._words_for[name].append(word)
        self._adjectives, self._and = known(_ADJECTIVES), known("and")
        self._describing = self._adjectives | self._and
        self._openers = known(_PREPOSITIONS) | known(_JOINING)
        self._needs_more = self.function_words | known(
            "under beneath behind beside between against who which"
        )
        self._determiners = known(f"the some {_SINGULAR} {_PLURAL} {_POSSESSIVE}")
        self._singular, self._plural, self._possessive = known(_SINGULAR), known(_PLURAL), known(_POSSESSIVE)
        self._skin, self._people = vocabulary.known(COLOURS_OF_SKIN), vocabulary.known(PEOPLE)
        self._collective, self._of = known(_COLLECTIVE), known("of")
        self._not_before_verbs = (self._needs_more | self._adjectives) - known("is are and while")
        plurals = {word for word in self.nouns if lexicon.forms[vocabulary.words[word]][1]} | known("people")
        self._not_first = list(set(range(self._size)) - (self._determiners - self._possessive) - plurals)
        self._not_after_adjectives = [END, *(self._openers | self.function_words | known(_VERBS)) - self._and]

    def bad_openings(self, names: Sequence[int]) -> list[int]:
        """Returns the first tokens that would leave out an article, as in "Black dog running"."""
        return [*self._not_first, *self._pointers(range(len(names)))[::2]]

    def forbidden(self, said: Sequence[int], words_left: int, names: Sequence[int]) -> list[int]:
        """Returns the tokens that would break or repeat a phrase, or give a person a colour."""
        banned = [START, UNKNOWN, *said[-1:]]
        if not said:
            return [*banned, END]
        if said[-1] in self._needs_more or said[-1] in self._determiners:
            banned.append(END)
        before = next((token for token in reversed(said) if token not in self._describing), None)
        if said[-1] in self._adjectives and (before is None or before in self._determiners):
            banned += self._not_after_adjectives
        if words_left == 1:
            banned += self._needs_more | self._adjectives
        if said[-1] in self._skin:
            banned += self._people
            banned += self._pointers(
                k for k, name in enumerate(names) if self._lexicon.names[name].topic == "people"
            )
        banned += self._pointers((token - self._size) // 2 for token in said if token >= self._size)
        banned += self._pointers(k for k, name in enumerate(names) if not self._may_follow(said, name))
        banned += self._repeated_pairs(said, names)
        said = self._with_verbs(said, names)
        if (last := self.name_of(said[-1], names)) is not None:  # There is no "arthropod centipede".
            banned += self._related(last, names)
        for place in range(1, len(said)):
            head, following = said[place - 1 : place + 1]
            if head not in self.function_words and (
                following in self.function_words or self._opens_a_phrase(said[place:])
            ):
                # It ended a phrase: no "a bench on a park bench", but "a tennis racket on a tennis court".
                banned.append(head)
                if (name := self.name_of(head, names)) is not None:
                    banned += self._related(name, names)
            if place > 1 and said[place - 2 : place] == said[-2:]:  # "next to a" may not come twice.
                banned.append(said[place])
        return banned

    def name_of(self, token: int, names: Sequence[int]) -> int | None:
        return names[(token - self._size) // 2] if token >= self._size else self.nouns.get(token)

    def phrase_ends(self, tokens: Sequence[int], names: Sequence[int]) -> list[int]:
        """Returns each length at which the caption is whole: "a bird | sitting on a branch | in the snow"."""
        said, tokens, ends, is_possessed = tokens, self._with_verbs(tokens, names), [], False
        for place, (token, following) in enumerate(pairwise(tokens), start=1):
            if token in self._determiners:  # "A man with his arm" is not whole.
                is_possessed = token in self._possessive
            is_noun = said[place - 1] >= self._size or token in self.nouns
            is_noun |= (
                place > 1 and f"{self._word(tokens[place - 2])} {self._word(token)}" in self._lexicon.forms
            )
            is_colour = following in self._and and self._word(token) in ("orange", "gold", "silver", "light")
            if is_noun and not is_possessed and not is_colour and self._opens_a_phrase(tokens[place:]):
                ends.append(place)
        return [*ends, len(tokens)]

    def words(self, tokens: Sequence[int], names: Sequence[int]) -> list[tuple[str, int]]:
        """Returns the caption's words with the right articles and plurals, each with its token's place."""
        texts = [self._word(token) for token in tokens]
        parsed, articles = [*tokens[:2], *self._with_verbs(tokens[2:], names)], dict[int, str]()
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

    def is_verb(self, name: int) -> bool:
        """Tells whether the name can follow a subject, as "rock climbing" can."""
        entry = self._lexicon.names[name]
        return entry.topic == "activities" and entry.number == "mass" and entry.text.endswith("ing")

    def _may_follow(self, said: Sequence[int], name: int) -> bool:
        """There is no "black brown bear", "toy toy car", "couple of meat" or "on top of rock climbing"."""
        words = self._spelling(name)
        if said[-1] == words[0] or {said[-1], words[0]} <= self._adjectives:
            return False
        if len(words) > 1 and set(words) <= set(said):
            return False
        if self._lexicon.names[name].number == "mass" and self._is_collective(said[-2:]):
            return False
        return not (said[-1] in self._not_before_verbs and self.is_verb(name))

    def _repeated_pairs(self, said: Sequence[int], names: Sequence[int]) -> list[int]:
        """A pair such as "on a" may come twice, but "a sink" may not, nor "a park" after "a park bench"."""
        spelled = [
            word
            for token in said
            for word in (self._spelling(names[(token - self._size) // 2]) if token >= self._size else [token])
        ]
        words = {word for before, word in pairwise(spelled) if before == spelled[-1]}
        words -= {UNKNOWN, *self.function_words}
        return [
            *words,
            *self._pointers(k for k, name in enumerate(names) if self._spelling(name)[0] in words),
        ]

    def _spelling(self, name: int) -> list[int]:
        return [self.vocabulary.ids.get(word, UNKNOWN) for word in self._lexicon.names[name].text.split()]

    def _is_collective(self, pair: Sequence[int]) -> bool:
        return pair[0] in self._collective and pair[-1] in self._of

    def _with_verbs(self, tokens: Sequence[int], names: Sequence[int]) -> list[int]:
        """Puts a plain verb in the place of each pointer at one, such as "rock climbing"."""
        return [
            self.vocabulary.ids.get("standing", token)
            if token >= self._size and self.is_verb(names[(token - self._size) // 2])
            else token
            for token in tokens
        ]

    def _related(self, name: int, names: Sequence[int]) -> list[int]:
        """Returns the tokens that would name the same thing again, more or less finely."""
        lineage = [name] if self._lexicon.names[name].topic == "people" else list(self._lexicon.lineage(name))
        nodes = (
            k for k, other in enumerate(names) if other in lineage or name in self._lexicon.lineage(other)
        )
        last_word = self._lexicon.names[name].text.rpartition(" ")[2]
        words = [word for one in lineage for word in self._words_for.get(one, ())]
        return [*words, *self.vocabulary.known([last_word]), *self._pointers(nodes)]

    def _agree(self, name: Name, place: int, tokens: Sequence[int], texts: list[str]) -> None:
        """Writes the name at `place`, and makes it agree with the determiner of its phrase."""
        is_plural = (tokens[place] - self._size) % 2 == 1
        rest = tokens[place + 1 :]
        is_head = not rest or self._opens_a_phrase(rest) or self._word(rest[0]) == "of"
        start = place - 1
        while start >= 0 and not self._bounds_a_noun_phrase(tokens, start):
            start -= 1
        determiner = tokens[start] if start >= 0 and is_head else END
        if determiner in self._singular:
            is_plural = False
            if name.number != "count":
                texts[start] = {"pair": "a pair of", "the": "the"}.get(name.number, "")
        is_many = is_head and start > 0 and self._is_collective(tokens[start - 1 : start + 1])
        texts[place] = name.plural if is_plural or is_many or determiner in self._plural else name.text

    def _bounds_a_noun_phrase(self, tokens: Sequence[int], place: int) -> bool:
        token = tokens[place]
        if token in self._and:
            return not (place and tokens[place - 1] in self._adjectives)
        follows_a_noun = place > 0 and (tokens[place - 1] >= self._size or tokens[place - 1] in self.nouns)
        is_verb = follows_a_noun and self._word(token).endswith(("ing", "s"))
        return is_verb or token in self._determiners or token in self._openers or token in self.function_words

    def _opens_a_phrase(self, rest: Sequence[int]) -> bool:
        word, following = self._word(rest[0]), self._word(rest[1]) if len(rest) > 1 else ""
        if word.endswith("ed"):  # "parked on" opens one, but "snow covered slope" and "bed on" do not.
            return rest[0] not in self.nouns and len(rest) > 1 and rest[1] in self._openers
        if word.endswith("ing"):  # "riding" opens one, but "building" and "living room" do not.
            name = self._lexicon.index.get(f"{word} {following}", self.nouns.get(rest[0]))
            return name is None or self._lexicon.names[name].topic == "activities"
        return rest[0] in self._openers

    def _word(self, token: int) -> str:
        return self.vocabulary.words[token] if token < self._size else ""

    def _pointers(self, nodes: Iterable[int]) -> list[int]:
        return [self._size + 2 * node + plural for node in nodes for plural in (0, 1)]


def _mend_on_top_of(texts: list[str]) -> None:
    """The decoders overuse it, as in "standing on top of a field"."""
    for place in range(len(texts) - 3):
        if texts[place : place + 3] == ["on", "top", "of"]:
            phrase = list(takewhile(lambda word: word not in _PREPOSITIONS.split(), texts[place + 3 :]))
            if phrase and phrase[-1] in _PLACES_IN + _PLACES_ON:
                texts[place : place + 3] = "in" if phrase[-1] in _PLACES_IN else "on", "", ""
