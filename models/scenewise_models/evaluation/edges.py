"""Precision and recall of the semantic graph's edges on V-COCO, from detected boxes.

Only edges that V-COCO could have labelled are judged: from a person, with a predicate that it uses.
An edge is right where both boxes overlap a labelled pair's by IoU 0.5 or more and that pair has its
predicate. A pair may have several predicates but gets one edge, so each pair is found at most once,
and recall is over pairs. V-COCO leaves some true relations unlabelled, so precision is a floor.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from scenewise_models.data.relations import LabelledScene
from scenewise_models.results import DetectedObject, Relation, Scene
from scenewise_models.scene.spatial_graph import pairwise_iou

Prior = dict[tuple[str, str], str]
"""The commonest predicate for a subject's and an object's names."""


def edge_figures(vcoco: Sequence[LabelledScene], scenes: Mapping[int, Scene]) -> dict | None:
    """`scenes` hold boxes as fractions, by COCO id. None where V-COCO has none of these photos.

    Beside the model: the name-pair prior on every pair of the same objects, and on the model's own pairs.
    """
    judged = [
        (row, scenes[row.coco_id]) for row in vcoco if row.coco_id is not None and row.coco_id in scenes
    ]
    if not judged:
        return None
    predicates = {predicate for row in vcoco for _, predicate, _ in row.triples}
    prior = name_pair_prior([row for row in vcoco if row.split == "train" and row.coco_id not in scenes])

    counts: dict[str, Counter] = defaultdict(Counter)
    for row, scene in judged:
        things = scene.objects
        ours = [
            edge
            for edge in scene.relations
            if things[edge.subject].label == "person" and edge.predicate in predicates
        ]
        every_pair = [
            Relation(i, "", j, things[i].score * things[j].score)
            for i, j in permutations(range(len(things)), 2)
        ]
        for name, edges in {
            "model": ours,
            "name_pair_prior": _by_prior(prior, things, every_pair),
            "prior_on_model_pairs": _by_prior(prior, things, ours),
        }.items():
            counts[name].update(edges=len(edges), right=right_edges(row, things, edges))

    pairs = sum(len({(i, j) for i, _, j in row.triples}) for row, _ in judged)
    return {"photos": len(judged), "labelled_pairs": pairs} | {
        name: {
            "precision": 100 * count["right"] / count["edges"] if count["edges"] else None,
            "recall": 100 * count["right"] / pairs if pairs else None,
            **count,
        }
        for name, count in counts.items()
    }


def name_pair_prior(rows: Sequence[LabelledScene]) -> Prior:
    seen: dict[tuple[str, str], Counter] = defaultdict(Counter)
    for row in rows:
        for i, predicate, j in row.triples:
            seen[row.objects[i][0], row.objects[j][0]][predicate] += 1
    return {names: counts.most_common(1)[0][0] for names, counts in seen.items()}


def right_edges(truth: LabelledScene, things: Sequence[DetectedObject], edges: Sequence[Relation]) -> int:
    """Each edge, likeliest first, claims the closest labelled pair that it fits and that is still free."""
    if not edges or not truth.triples:
        return 0
    overlap = pairwise_iou(
        np.array([thing.box for thing in things]), np.array([box for _, box in truth.objects])
    )
    claimed: set[tuple[int, int]] = set()
    for edge in sorted(edges, key=lambda edge: -edge.score):
        fits = [
            (min(overlap[edge.subject, i], overlap[edge.object, j]), (i, j))
            for i, predicate, j in truth.triples
            if predicate == edge.predicate and (i, j) not in claimed
        ]
        if fits and max(fits)[0] >= 0.5:
            claimed.add(max(fits)[1])
    return len(claimed)


def _by_prior(prior: Prior, things: Sequence[DetectedObject], pairs: Sequence[Relation]) -> list[Relation]:
    """The prior knows the detector's classes, such as "dog", and not the finer labels, such as "beagle"."""
    classes = [thing.category or thing.label for thing in things]
    named = ((pair, (classes[pair.subject], classes[pair.object])) for pair in pairs)
    return [replace(pair, predicate=prior[names]) for pair, names in named if names in prior]
