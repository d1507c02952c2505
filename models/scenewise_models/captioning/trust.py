"""How far a picture supports each token. The beam search multiplies the decoders' probabilities by this."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.grounding import LEAST_TRUST, Grounding
from scenewise_models.manifest import Manifest
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.naming.recognition import ART, Recognition
from scenewise_models.naming.tables import Floats, dot, unit

_ABOUT_THE_PICTURE = (
    "painting paintings drawing drawings picture pictures photo photos photograph image portrait "
    "view shot close"
)
"""The caption of an artwork begins by saying what it is, so it needs none of these."""
_COLOURS = "black blue brown gray grey green pink purple red white yellow silver"
_COLOUR_COSINES, _COLOUR_TRUSTS = (-0.02, 0.06), (0.05, 1)


class Trust:
    def __init__(self, grammar: Grammar, grounding: Grounding, lexicon: Lexicon, manifest: Manifest) -> None:
        self._grounding, self._lexicon, self._vocabulary = grounding, lexicon, grammar.vocabulary
        self._name_nodes, self._labels = manifest.name_nodes, lexicon.class_labels(manifest.classes)
        self._about_the_picture = list(self._vocabulary.known(_ABOUT_THE_PICTURE.split()))
        self._colours = [] if manifest.house_style else sorted(self._vocabulary.known(_COLOURS.split()))
        colours = grounding.vectors[self._colours].astype(np.float32)
        self._colour_vectors = unit(colours - colours.sum(0) / max(len(colours), 1))
        # The detector vouches for its own animals, and for words such as the "bat" of "baseball bat".
        vouched = self._vocabulary.known(" ".join(manifest.classes).split())
        animals = lexicon.kinds_of("animal") & (self._labels < 0) & (not manifest.house_style)
        self._animal_words = {
            word: name
            for word, name in grammar.nouns.items()
            if animals[name] and lexicon.names[name].parent >= 0 and word not in vouched
        }

    def __call__(self, found: Recognition, scores: Floats, labels: NDArray[np.int64]) -> Floats:
        """Takes a picture and its regions, and returns a value from 0 to 1 for each word and pointer."""
        classes = self._grounding.class_trust(found.picture, scores, labels)
        words, pointers = self._grounding.word_trust(classes), np.zeros((self._name_nodes, 2), np.float32)
        words[self._unseen_animals([one.name for one in found.names])] = 0
        cosines = dot(self._colour_vectors, unit(found.picture - self._grounding.mean_picture))
        words[self._colours] = np.interp(cosines, _COLOUR_COSINES, _COLOUR_TRUSTS)
        if found.kind.kind.text in ART:
            words[self._about_the_picture] = 0
        for pointer, one in zip(pointers, found.names, strict=False):
            label = self._labels[one.name]
            pointer[:] = 1 if label < 0 else min(1, max(classes[label], one.probability**2))
            if self._lexicon.names[one.name].topic == "parts" and one is not found.names[0]:
                pointer[:] = LEAST_TRUST  # "A dog with a head" says nothing.
        return np.append(words, pointers)

    def _unseen_animals(self, names: Sequence[int]) -> list[int]:
        """Returns the words for animals that are not among the names. A dish may be chicken or fish."""
        if names and self._lexicon.names[names[0]].topic == "food":
            return []
        shown = {above for name in names for above in self._lexicon.lineage(name)}
        return [word for word, name in self._animal_words.items() if name not in shown]
