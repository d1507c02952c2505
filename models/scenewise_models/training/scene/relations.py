"""Training and calibrating the relation classifier.

Unlabelled pairs are the examples of "none". Each set labels only some predicates, and some only label
people's actions, so an unlabelled pair rules out just what its set would have labelled.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import PREDICATES, LabelledScene
from scenewise_models.networks.boxes import area
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.scene.semantic_graph import semantic_graph
from scenewise_models.scene.spatial_graph import distinct_pairs, pairwise_iou
from scenewise_models.training.core.augment import jitter
from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.features import PhotoFeatures
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.recipe import Schedule
from scenewise_models.training.core.targets import Objects
from scenewise_models.training.core.workspace import Stage

log = logging.getLogger(__name__)

_LABELLED_FROM = 0.001
"""A set labels a predicate if it makes up this share of its triples."""
_HELD_OUT_EVERY = 10
_ACTION_SHARE, _SEEN_DOING = 0.75, 3
_MOST_DRAWS = 6
"""A scene is drawn once for each related pair, up to this."""
_OBJECTS = 9
"""A scene is cut to this many, since its cost grows with their square."""


class RelationExamples(NamedTuple):
    boxes: Tensor  # [N, R, 4]
    labels: Tensor  # [N, R]
    predicates: Tensor  # [N, R, R, 1 + predicates]: true for each labelled triple
    judged: Tensor  # [N, R, R]: pairs that are examples, of a predicate or of "none"
    ruled_out: Tensor  # [N, 1 + predicates]: what an unlabelled pair is not
    photo: Tensor  # [N]: the training photo's row, or -1

    def rows(self, chosen: Tensor) -> "RelationExamples":
        return RelationExamples(*(field[chosen] for field in self))


def _with_bystanders(scene: LabelledScene, photo: Photo | None) -> LabelledScene:
    """Adds the photo's other objects: a detector finds those too, and they are mostly unrelated."""
    if photo is None or not photo.objects or not scene.objects:
        return scene
    overlap = pairwise_iou(*(np.array([box for _, box in one.objects]) for one in (photo, scene))).max(1)
    others = [thing for thing, most in zip(photo.objects, overlap, strict=True) if most < 0.5]
    return replace(scene, objects=scene.objects + others)


def _examples_of_set(
    scenes: list[LabelledScene], names: Sequence[str], photos: Mapping[int, Photo], rows: Mapping[int, int]
) -> RelationExamples:
    triples = [
        (scene.objects[subject][0], predicate) for scene in scenes for subject, predicate, _ in scene.triples
    ]
    subjects, counts = {name for name, _ in triples}, Counter(predicate for _, predicate in triples)
    ruled_out = torch.tensor([False] + [counts[name] > _LABELLED_FROM * len(triples) for name in PREDICATES])

    full = [_with_bystanders(scene, photos.get(scene.coco_id or -1)) for scene in scenes]
    objects = Objects.of([scene.objects for scene in full], names, _OBJECTS, torch.device("cpu"))
    judged = distinct_pairs(objects.present.numpy())
    predicates = np.zeros((*judged.shape, len(ruled_out)), bool)
    for row, scene in enumerate(scenes):
        judged[row, len(scene.objects) :] = False
        judged[row, [n for n, (name, _) in enumerate(scene.objects[:_OBJECTS]) if name not in subjects]] = (
            False
        )
        for subject, other in scene.unmapped:
            judged[row, subject : subject + 1, other : other + 1] = False
        for subject, predicate, other in scene.triples:
            if subject != other and max(subject, other) < _OBJECTS:
                judged[row, subject, other] = predicates[
                    row, subject, other, 1 + PREDICATES.index(predicate)
                ] = True
    photo = torch.tensor([rows.get(scene.coco_id or -1, -1) for scene in scenes])
    return RelationExamples(
        *objects,
        torch.from_numpy(predicates),
        torch.from_numpy(judged),
        ruled_out.expand(len(scenes), -1),
        photo,
    )


def relation_examples(
    sets: Sequence[list[LabelledScene]],
    names: Sequence[str],
    train: Sequence[Photo],
    photoless: Sequence[Photo],
) -> RelationExamples:
    photos, rows = (
        {one.id: one for one in (*train, *photoless)},
        {one.id: row for row, one in enumerate(train)},
    )
    return RelationExamples(
        *map(torch.cat, zip(*(_examples_of_set(one, names, photos, rows) for one in sets), strict=True))
    )


def relation_loss(log_p: Tensor, examples: RelationExamples) -> Tensor:
    count = examples.predicates.sum(-1)
    labelled = -(log_p * examples.predicates).sum(-1) / count.clamp(min=1)
    unlabelled = -log_p.masked_fill(examples.ruled_out[:, None, None], -1e4).logsumexp(-1)
    # Unlabelled pairs are many, and some are related all the same.
    weight = examples.judged * torch.where(count > 0, 1.0, 0.3)
    whether = (torch.where(count > 0, labelled, unlabelled) * weight).sum() / weight.sum().clamp(min=1)
    # Given that a pair is related. Without this term, the many unrelated pairs take most of the learning.
    which, related = labelled + log_p[..., 1:].logsumexp(-1), examples.judged & (count > 0)
    return whether + (which * related).sum() / related.sum().clamp(min=1)


def train_relations(
    classifier: RelationClassifier,
    examples: RelationExamples,
    photos: PhotoFeatures,
    pooler: RegionPooler,
    schedule: Schedule,
    stage: Stage,
) -> None:
    device = classifier.none_shift.device
    examples = RelationExamples(*(field.to(device) for field in examples))
    photo_rows, place = examples.photo.unique(return_inverse=True)
    patches = torch.cat(
        [pooler.patches(photos(part.clamp(min=0)).tokens).half() for part in photo_rows.split(64)]
    )
    order = torch.randperm(len(examples.photo), device=device)
    held_out, kept = order.tensor_split([len(order) // _HELD_OUT_EVERY + 1])
    draws = examples.predicates[kept].any(-1).sum((1, 2)).clamp(1, _MOST_DRAWS)
    sampler = BatchSampler(kept.repeat_interleave(draws), schedule.batch, stage)

    def answers(rows: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits without photos; which rows have one; and those rows' logits with it."""
        labels, seen = examples.labels[rows], examples.photo[rows] >= 0
        sighted = classifier(patches[place[rows[seen]]].float(), boxes[seen], labels[seen])
        return classifier(None, boxes, labels), seen, sighted

    def loss(step: int) -> Tensor:
        rows = sampler.batch(step)
        batch = examples.rows(rows)
        blind, seen, sighted = answers(rows, jitter(batch.boxes))
        blind, sighted, present = blind.log_softmax(-1), sighted.log_softmax(-1), area(batch.boxes[seen]) > 0
        # Photos come with one set's predicates only; the blind answer teaches the sighted one all the others.
        pairs = present[:, :, None] & present[:, None]
        drift = -(blind[seen].detach().exp() * sighted).sum(-1)[pairs].sum() / pairs.sum().clamp(min=1)
        return relation_loss(blind, batch) + 0.3 * (relation_loss(sighted, batch.rows(seen)) + drift)

    fit(classifier, loss, schedule, stage)
    with torch.no_grad():
        logits, seen, sighted = answers(held_out, examples.boxes[held_out])
        logits[seen] = sighted
        _calibrate(classifier, examples.rows(held_out), logits)
    classifier.impossible.copy_(impossible_actions(examples, len(classifier.impossible)))


def impossible_actions(examples: RelationExamples, names: int) -> Tensor:
    """Marks the actions that each name never does [names, predicates]. No set rules out a book reading.

    An action is a predicate that one name, in practice "person", is nearly always the subject of.
    """
    done = examples.predicates[..., 1:].sum(2).flatten(0, 1).float()
    counts = done.new_zeros(names, done.shape[1]).index_add_(0, examples.labels.flatten(), done)
    return (counts.amax(0) >= _ACTION_SHARE * counts.sum(0)) & (counts < _SEEN_DOING)


def _calibrate(classifier: RelationClassifier, examples: RelationExamples, logits: Tensor) -> None:
    """Shifts "none" to the best F1 of held-out edges, which punishes an empty graph and a noisy one."""
    present, related = area(examples.boxes) > 0, examples.predicates.any(-1).sum()

    def precision_and_recall(shift: float) -> tuple[float, float]:
        shifted = torch.cat([logits[..., :1] + shift, logits[..., 1:]], -1).softmax(-1)
        edges = torch.from_numpy(semantic_graph(shifted.cpu().numpy(), present.cpu().numpy())).to(
            logits.device
        )
        claimed = examples.judged & examples.ruled_out.gather(1, edges.flatten(1)).view_as(edges)
        right = (examples.predicates.gather(-1, edges[..., None])[..., 0] & claimed).sum()
        return float(right / claimed.sum().clamp(min=1)), float(right / related.clamp(min=1))

    tried = {shift / 4: precision_and_recall(shift / 4) for shift in range(-8, 13)}
    best = max(tried, key=lambda shift: np.prod(tried[shift]) / (sum(tried[shift]) + 1e-9))
    classifier.none_shift.fill_(best)
    log.info("relations: none shifted by %.2f, held-out precision %.2f, recall %.2f", best, *tried[best])
