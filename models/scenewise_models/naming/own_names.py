"""A user's own names, from a text file. They need no training, since the backbone reads them too."""

from dataclasses import replace
from pathlib import Path

from scenewise_models.data.photos import read_text
from scenewise_models.errors import InputError, SetupError
from scenewise_models.naming.lexicon import OWN_TOPIC, Lexicon, Name, read_outline

MOST_OWN_NAMES, MOST_CHARACTERS = 50_000, 100


def read_own_names(path: Path, lexicon: Lexicon) -> list[Name]:
    """Returns the names that `lexicon` lacks. One that it has may stand as the parent of others."""
    try:
        listed = read_outline(read_text(path).splitlines(), OWN_TOPIC, 0)
    except InputError as error:
        raise SetupError(f"Cannot use the names in {path}: {error}") from error
    if not 0 < len(listed) <= MOST_OWN_NAMES:
        raise SetupError(
            f"{path} must list from 1 to {MOST_OWN_NAMES:,} names, one a line, not {len(listed):,}."
        )
    index, numbers, names = dict(lexicon.index), list[int](), list[Name]()
    for name in listed:
        if len(name.text) > MOST_CHARACTERS:
            raise SetupError(f"{path} has a name of over {MOST_CHARACTERS} characters: {name.text[:40]}...")
        numbers.append(index.setdefault(name.text.lower(), len(lexicon) + len(names)))
        if numbers[-1] == len(lexicon) + len(names):
            names.append(replace(name, parent=numbers[name.parent] if name.parent >= 0 else -1))
    return names
