"""Everything that naming finds in a picture: its kind, its names, and how like the training photos it is."""

from collections.abc import Sequence
from itertools import starmap, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.naming.kinds import FoundKind, KindClassifier, Pixels
from scenewise_models.naming.lexicon import OWN_TOPIC
from scenewise_models.naming.namer import FoundName, Namer
from scenewise_models.naming.tables import Floats, NameTables, dot, unit
from scenewise_models.results import DetectedObject, Tag
from scenewise_models.runtime.graphs import Graph

ART = ("drawing", "painting")
_SCENES = ("photo", "product", *ART)
_LEAST_TAG = 0.4


class Recognition(NamedTuple):
    picture: Floats
    """The backbone's pooled vector, at unit length."""
    kind: FoundKind
    names: list[FoundName]
    familiarity: float
    """The cosine with the nearest cluster of training photos. Far from them, the decoders guess more."""

    @property
    def shows_a_scene(self) -> bool:
        """No scene is looked for in a graphic, or in a drawing that is only a background or noise."""
        return self.kind.kind.text in _SCENES and self.kind.finest is self.kind.kind


class Recogniser:
    def __init__(self, tables: NameTables, products: Graph) -> None:
        """`products` multiplies queries by the tables' `integers`, but for the rows of a user's own names."""
        self.tables, self._products = tables, products
        self._own = tables.integers[[name.topic == OWN_TOPIC for name in tables.lexicon.names]].astype(
            np.float32
        )
        self._namer, self._kinds = Namer(tables), KindClassifier(tables)
        self._artworks = tables.lexicon.kinds_of("artwork")

    def recognise(self, pooled: NDArray, pixels: Sequence[Pixels] = ()) -> list[Recognition]:
        """The pictures' `pixels` help to tell their kinds. Training has none."""
        pictures = unit(pooled)
        queries = self._namer.query(pictures)
        (products,) = self._products(query=queries)
        products = np.concatenate([products, np.einsum("bd,nd->bn", queries, self._own)], 1)
        return list(starmap(self._recognise, zip_longest(pictures, products, pixels)))

    def _recognise(self, picture: Floats, products: Floats, pixels: Pixels | None) -> Recognition:
        familiarity = float(dot(self.tables.familiar, unit(picture - self.tables.mean_picture)).max())
        kind = self._kinds.classify(picture, familiarity, pixels)
        if kind.kind.text in ART:  # It is not "a painting of an oil painting".
            products = np.where(self._artworks, -1e4, products)
        return Recognition(picture, kind, self._namer.choose(picture, products, familiarity), familiarity)

    def tags(self, found: Recognition, objects: Sequence[DetectedObject]) -> tuple[Tag, ...]:
        """Lists the likely names and the objects' names, best first, and then the broader names of each."""
        lexicon = self.tables.lexicon
        if not found.shows_a_scene:
            return (Tag(found.kind.finest.text, found.kind.probability),)
        scored = [(one.name, one.probability) for one in found.names if one.probability >= _LEAST_TAG]
        scored += [(name, one.score) for one in objects if (name := lexicon.of_class(one.label)) is not None]
        broader = [(above, score) for name, score in scored for above in lexicon.lineage(name)]
        best: dict[int, float] = {}
        for name, score in scored + broader:
            best[name] = max(score, best.get(name, 0))
        return tuple(
            Tag(lexicon.names[name].text, score)
            for name, score in best.items()
            if not lexicon.names[name].is_group
        )
