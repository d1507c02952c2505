"""The photos that hold a query's words, and whether they belong before those that only look like it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from scenewise.domain.english import is_common, key_words
from scenewise.storage.sql.key_sets import NO_PHOTO, KeySet, PhotoSet
from scenewise.storage.sql.read_text import TextMatch
from scenewise.storage.sql.snapshot import Snapshot
from scenewise.storage.sql.terms import BY_PEOPLE, Source
from scenewise_models.matching import CLEAR_SCORE, DOUBTFUL_SCORE

_WHOLE_PHRASE = 0.85
"""A text scores this if its words are mostly in order, and at most one is misread."""


@dataclass(frozen=True)
class WordHits:
    words: list[str]
    about: PhotoSet
    """A person wrote every word about the photo itself."""
    exact: PhotoSet
    """Every word is in text that no model wrote, such as the path. This includes `about`."""
    named: PhotoSet
    """These hold every word with the help of the model's caption, tags and kind."""
    with_names: PhotoSet
    """A person wrote the query's rare words, such as the Maria of "Maria on a beach"."""
    read: PhotoSet = NO_PHOTO
    """These are in `exact` only for the text in their pictures."""
    written: PhotoSet = NO_PHOTO
    """Their text matches best, and well enough to come first."""

    @staticmethod
    def find(snapshot: Snapshot, text: str, allowed: PhotoSet) -> "WordHits":
        words = key_words(text)
        anywhere = snapshot.keys_with_words(words, (*BY_PEOPLE, Source.MODEL)) & allowed
        exact = anywhere and snapshot.keys_with_words(words, BY_PEOPLE) & allowed
        about = exact and snapshot.keys_with_words(words, (Source.ABOUT,)) & allowed
        rare = [word for word in words if not is_common(word)]
        with_names = snapshot.keys_with_words(rare, BY_PEOPLE) & allowed if rare != words else NO_PHOTO
        also_named = exact and snapshot.keys_with_words(words, (Source.MODEL,)) & exact
        return WordHits(words, about, exact, (anywhere - exact) | also_named, with_names)

    def with_text(self, matches: dict[int, TextMatch], best_of: Callable[[PhotoSet], float]) -> "WordHits":
        """Add the photos whose read text matches. `best_of` returns the best score among some photos.

        Many pages mention a dog, so a common word puts none first. Where photos clearly show what the query
        says, only a name or a phrase counts at all. It then comes first if it is long, has a number, or is
        quoted in the picture's caption.
        """
        if not matches:
            return self
        others = ~(self.exact | KeySet.of(matches))
        is_seen = best_of(others) >= CLEAR_SCORE or best_of(self.named & others) >= DOUBTFUL_SCORE
        matches = {key: match for key, match in matches.items() if match.is_telling or not is_seen}
        least = max((match.score for match in matches.values()), default=0)
        least = max(least, _WHOLE_PHRASE) if is_seen else least
        written: PhotoSet = KeySet.of(
            key for key, match in matches.items() if match.is_telling and match.score >= least
        )
        if is_seen and not self._is_specific():
            written &= self.named if len(self.words) > 1 else NO_PHOTO
        read = KeySet.of(matches) - self.exact
        return replace(self, exact=self.exact | read, named=self.named - read, read=read, written=written)

    def leading(self, best_other: float) -> PhotoSet:
        """Return the exact hits that come first. `best_other` is the best score of any other photo.

        A folder called "Beach holiday" holds kitchens too, so a word that names something to be seen does not
        put them first. A code does, and so does a name, or a phrase too long to be there by chance.
        """
        if self._is_specific():
            return (self.exact - self.read) | self.written
        is_plain_word = len(self.words) == 1 and is_common(self.words[0])
        leads_about = is_plain_word or best_other >= CLEAR_SCORE
        return (self.about if leads_about else self.exact - self.read) | self.written

    def _is_specific(self) -> bool:
        return len(self.words) > 2 or any(letter.isdigit() for word in self.words for letter in word)
