"""Every figure for a split, as nested dictionaries that are ready for JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from scenewise_models.captioning.mentions import Mentions
from scenewise_models.evaluation.captions import caption_figures
from scenewise_models.evaluation.detection import detection_figures
from scenewise_models.evaluation.edges import edge_figures
from scenewise_models.evaluation.outputs import Outputs, Vectors
from scenewise_models.evaluation.queries import language_figures, mean_average_precision
from scenewise_models.evaluation.retrieval import fold_figures, recall_figures
from scenewise_models.evaluation.splits import Split
from scenewise_models.evaluation.subjects import naming_figures
from scenewise_models.manifest import Manifest


def figures(split: Split, outputs: Outputs, manifest: Manifest, *, boxes: bool) -> dict[str, Any]:
    """A section is None where the split has no labels for it, or where `boxes` is false and it needs them."""
    scenes, ids = outputs.scenes, [photo.id for photo in split.photos]
    references = [photo.captions for photo in split.photos]
    owners = np.repeat(np.arange(len(ids)), [len(captions) for captions in references])
    detections = dict(zip(ids, outputs.detections, strict=True))
    true = list(map(Mentions(manifest.classes).true_of, split.photos))
    shown = np.array([[name in one for one in true] for name in manifest.classes])
    ours = outputs.vectors

    def searching(vectors: Vectors) -> dict[str, Any]:
        return recall_figures(vectors.pictures, vectors.captions, owners) | {
            "names_map": mean_average_precision(vectors.names, vectors.pictures, shown),
            "r1_by_language": language_figures(split.queries, vectors.queries, vectors.pictures)
            if split.queries
            else None,
        }

    return {
        "photos": len(ids),
        "reference_captions": len(owners),
        "captions": caption_figures([scene.captions[0] for scene in scenes], split.photos, manifest.classes)
        if not split.subjects
        else None,
        "naming": naming_figures(split.subjects, scenes) if split.subjects else None,
        "kinds": dict(Counter(scene.kind for scene in scenes).most_common()),
        "search": searching(ours),
        "search_in_folds_of_1000": fold_figures(ours.pictures, ours.captions, owners),
        "backbone_search": searching(outputs.backbone_vectors),
        "detector": detection_figures(split.instances, detections) if boxes and split.instances else None,
        "scenes": {
            "objects_per_photo": fmean(len(scene.objects) for scene in scenes),
            "edges_per_photo": fmean(len(scene.relations) for scene in scenes),
            "photos_with_an_edge": sum(bool(scene.relations) for scene in scenes),
        },
        "vcoco": edge_figures(split.vcoco, dict(zip(ids, scenes, strict=True)))
        if boxes and split.instances
        else None,
    }


def each_photo(split: Split, outputs: Outputs) -> list[dict[str, Any]]:
    return [
        {
            "id": photo.id,
            "file": photo.path.name,
            "caption": scene.captions[0].text,
            "confidence": scene.captions[0].confidence,
            "kind": scene.kind,
            "tags": [asdict(tag) for tag in scene.tags],
            "references": photo.captions,
            "objects": [asdict(thing) for thing in scene.objects],
            "relations": [asdict(relation) for relation in scene.relations],
        }
        for photo, scene in zip(split.photos, outputs.scenes, strict=True)
        if photo.path
    ]


def lines(section: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yields one line for each figure, named by its path in the JSON."""
    for name, value in section.items():
        if isinstance(value, dict):
            yield from lines(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix + name:<45}{f'{value:.2f}' if isinstance(value, float) else value}"
