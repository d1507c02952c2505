"""Predicate accuracy on VRD's test triples: given two named boxes that are related, name the relation.

Predicates are the model's own list, into which VRD's 70 are merged; the few outside it are not judged.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scenewise_models.data.relations import LabelledScene
from scenewise_models.evaluation.edges import name_pair_prior
from scenewise_models.scene.regions import Regions
from scenewise_models.serving.heads import ServedHeads


def predicate_figures(vrd: Sequence[LabelledScene], heads: ServedHeads) -> dict[str, float] | None:
    """Returns None if the model knows the names of no test triple."""
    manifest, training = heads.manifest, [row for row in vrd if row.split != "test"]
    label = {name: number for number, name in enumerate([*manifest.classes, None, *manifest.other_names])}
    prior, counts = name_pair_prior(training), Counter[str]()
    commonest = Counter(predicate for row in training for _, predicate, _ in row.triples).most_common(1)
    for row in vrd:
        names = [name for name, _ in row.objects]
        if row.split != "test" or not row.triples or not set(names) <= label.keys():
            continue
        boxes = np.clip([box for _, box in row.objects], 0, 1).astype(np.float32)
        labels = np.array([[label[name] for name in names]])
        regions = Regions(None, boxes[None], np.ones(labels.shape), labels)
        probabilities = heads.builder.graphs(regions, None).predicates[0]
        for i, predicate, j in row.triples:
            counts.update(
                triples=1,
                model=manifest.predicates[probabilities[i, j, 1:].argmax()] == predicate,
                name_pair_prior=prior.get((names[i], names[j]), commonest[0][0]) == predicate,
            )
    if not counts:
        return None
    return {"triples": counts["triples"]} | {
        name: 100 * counts[name] / counts["triples"] for name in ("model", "name_pair_prior")
    }
