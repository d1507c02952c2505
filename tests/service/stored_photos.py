"""Synthetic photos for the tests of the store."""

from dataclasses import replace

import numpy as np
from hypothesis import HealthCheck, settings

from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.queries import Query, SearchOptions
from scenewise.storage.sql.work_queue import read_heads
from scenewise_models.results import Caption, DetectedObject, Relation, Scene

SHARING_A_STORE = settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
MODEL = "model-1"
FIRST_COLUMNS = ("id", "content_hash", "width", "height", "caption", "model_caption", "confidence")
FIRST_COLUMNS += ("caption_id", "objects", "relations", "metadata")
"""These are a photo's fields in the first schema."""
PHOTO = Photo(
    id="",
    content_hash="hash",
    width=640,
    height=480,
    caption="a man on a horse",
    confidence=0.5,
    caption_id="captions-1",
    objects=(
        DetectedObject("person", 0.9, (1.0, 2.0, 3.0, 4.0), "person"),
        DetectedObject("horse", 0.8, (0.0, 0.0, 9.0, 9.0), "horse"),
    ),
    relations=(Relation(0, "ride", 1, 0.7),),
    metadata={"album": "里斯本", "rating": [1, None, 2.5]},
)


def vector(seed):
    values = np.random.default_rng(seed).standard_normal(64, np.float32)
    return values / np.linalg.norm(values)


def new(photo_id, seed=0, **fields):
    return NewPhoto(replace(PHOTO, id=str(photo_id), **fields), vector(seed), f"preview {seed}".encode())


def found(store, seed, limit=1, collection="c", model=MODEL):
    return [
        hit.id for hit in store.search(collection, model, Query(vector(seed), SearchOptions(limit))).results
    ]


def listed(store, conditions=None, collection="c"):
    return store.page(collection, "id", 1000, only=parse_filter(conditions)).images


def looked(queue):
    queue._next_count = 0
    queue.look(next(one for one in read_heads(queue.database) if one.collection.name == queue.collection))
    return queue


def renew(queue, tasks):
    """Save what a second model makes of each photo: the vector of its preview's number plus 1000."""
    seeds = {task.key: 1000 + int(task.preview.split()[1]) for task in tasks}
    queue.settle({key: Scene(vector(n), (), (), (Caption("new words", 0.9),)) for key, n in seeds.items()})


def complete(queue):
    """Do all that can be done now, and return the number of photos that were redone."""
    before = queue.done
    while tasks := looked(queue).claim(2):
        renew(queue, tasks)
    if looked(queue).can_finish:
        list(queue.finish())
    return looked(queue).done - before
