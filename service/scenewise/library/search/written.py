"""A query may quote a picture, and its "until 31 August" or "no ball games" is then no condition."""

from dataclasses import replace

from scenewise.domain.filters import MAX_WORDS, any_of
from scenewise.domain.queries import Interpretation
from scenewise.domain.text import word_sequence
from scenewise.library.search.context import Context
from scenewise.library.search.interpreting import Meaning


def allow_for_written(query: str, meaning: Meaning, context: Context) -> Meaning:
    """A picture that holds the whole query as a phrase passes its conditions, which still bind the others."""
    read, phrase = meaning.interpretation, {"text": query}
    could_be_quoted = read.parts and (read.text or meaning.without)
    if not (could_be_quoted and 1 < len(word_sequence(query)) <= MAX_WORDS and context.has(phrase)):
        return meaning
    if meaning.without:
        return Meaning(Interpretation(query))
    parts = [replace(part, filter=part.filter and any_of([part.filter, phrase])) for part in read.parts]
    return replace(meaning, interpretation=replace(read, parts=parts))
