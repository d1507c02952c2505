"""Gives boxes their true names. The detector knows 80 classes, and calls a cougar a bear.

A name must be found in the whole picture, and also suit the box at least as well as the box's class does.
A person's box is never renamed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenewise_models.naming.lexicon import OWN_TOPIC
from scenewise_models.naming.namer import FoundName
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, NameTables, dot
from scenewise_models.results import DetectedObject
from scenewise_models.scene.spatial_graph import pairwise_iou

CANDIDATES = 24
"""The box of a main subject that the detector missed is sought among this many of its weak detections."""
_TOPICS_WITH_BOXES = ("animals", "plants", "food", "things", "clothing", "vehicles", "buildings", OWN_TOPIC)
_LEAST_NAME, _SAME_BOX_IOU = 0.5, 0.7
_FINER_MARGIN, _OTHER_MARGIN = -0.01, 0.01
"""A kind of the box's class may suit it a little worse than the class does. Other names must do better."""
_VESSELS = ("cup", "bowl", "wine glass")
_HOLDERS = ("dining table", "bed", "couch", "chair", "bench", *_VESSELS)
"""Their boxes show whatever is on or in them, so they take only a finer name, such as "bunk bed"."""
_LEAST_VESSEL = 0.3


class ObjectNamer:
    def __init__(self, tables: NameTables, classes: Sequence[str]) -> None:
        self._tables, self._lexicon = tables, tables.lexicon
        self._classes, self._labels = classes, tables.lexicon.class_labels(classes)
        self._holders = set(map(tables.lexicon.of_class, _HOLDERS))

    def wanted(self, found: Recognition) -> list[FoundName]:
        """Returns the names that may be given to a box. With none, `rename` would change nothing."""
        return [
            one
            for one in (found.names if found.shows_a_scene else [])
            if one.probability >= _LEAST_NAME and self._lexicon.names[one.name].topic in _TOPICS_WITH_BOXES
        ]

    def rename(
        self,
        found: Recognition,
        objects: Sequence[DetectedObject],
        weak: Sequence[DetectedObject],
        vectors: Floats,
    ) -> tuple[DetectedObject, ...]:
        """`vectors` has a row for each of `objects` and then `weak`. New objects are added last."""
        names = self.wanted(found)
        named = [
            self._renamed(thing, vector, names, found)
            for thing, vector in zip(objects, vectors, strict=False)
        ]
        if not names or names[0] != found.names[0] or not weak:
            return tuple(named)
        subject, lineage = names[0], set(self._lexicon.lineage(names[0].name))
        for thing in named:
            name = self._lexicon.of_class(thing.label)
            if name is not None and (name in lineage or subject.name in self._lexicon.lineage(name)):
                return tuple(named)
        added = self._as(self._likeliest(subject, weak, vectors[len(objects) :]), subject.name)
        added = replace(added, score=subject.probability)
        if self._lexicon.names[subject.name].topic == "food":  # An espresso comes with its cup.
            missed = set(_VESSELS) - {one.label for one in objects}
            named += [one for one in weak if one.label in missed and one.score >= _LEAST_VESSEL][:1]
        for place, thing in enumerate(named):
            if thing.label not in _HOLDERS and _iou(thing, added) > _SAME_BOX_IOU:
                if thing.label != "person" and not self._is_found(self._lexicon.of_class(thing.label), found):
                    named[place] = self._as(thing, subject.name)
                if thing.label == "person" or named[place] is not thing:
                    return tuple(named)
        return (*named, added)

    def _renamed(
        self, thing: DetectedObject, vector: Floats, names: list[FoundName], found: Recognition
    ) -> DetectedObject:
        own = self._lexicon.of_class(thing.label)
        if own is None or thing.label == "person":
            return thing
        fits = dot(self._tables.vectors([own, *(one.name for one in names)]), vector)
        margins = [self._margin(own, one, found) for one in names]
        best = int(np.argmax(fits - [0, *margins]))
        return thing if not best or names[best - 1].name == own else self._as(thing, names[best - 1].name)

    def _margin(self, own: int, other: FoundName, found: Recognition) -> float:
        """Returns by how much `other` must suit a box better than the box's `own` class does."""
        if own in self._lexicon.lineage(other.name):
            return _FINER_MARGIN
        is_alike = self._lexicon.names[other.name].topic == self._lexicon.names[own].topic
        if other.name in self._lexicon.lineage(own) or self._is_found(own, found) or own in self._holders:
            return np.inf
        return _OTHER_MARGIN if is_alike or other == found.names[0] else np.inf

    def _is_found(self, name: int | None, found: Recognition) -> bool:
        return any(
            name in list(self._lexicon.lineage(one.name)) for one in found.names if one.presence > _LEAST_NAME
        )

    def _likeliest(
        self, subject: FoundName, weak: Sequence[DetectedObject], vectors: Floats
    ) -> DetectedObject:
        """Prefers a box that suits the name, that the detector favours, and that is large."""
        boxes, scores = np.array([one.box for one in weak]), np.array([one.score for one in weak])
        areas = np.prod(boxes[:, 2:] - boxes[:, :2], 1)
        fits = dot(vectors, self._tables.vectors([subject.name])[0])
        is_furniture = np.array([one.label in _HOLDERS and one.label not in _VESSELS for one in weak])
        is_other = is_furniture & np.array([one.label != self._class_of(subject.name) for one in weak])
        size = (3 if self._lexicon.names[subject.name].topic == "buildings" else 1) * np.log(areas + 1e-9)
        return weak[int(np.argmax(60 * fits + np.log(scores + 0.02) + size - 3 * is_other))]

    def _as(self, thing: DetectedObject, name: int) -> DetectedObject:
        return replace(thing, label=self._lexicon.names[name].text, category=self._class_of(name))

    def _class_of(self, name: int) -> str | None:
        return self._classes[label] if (label := self._labels[name]) >= 0 else None


def _iou(one: DetectedObject, other: DetectedObject) -> float:
    return pairwise_iou(np.array([one.box]), np.array([other.box])).item()
