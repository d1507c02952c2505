"""Tags, kinds and objects' categories, from a scene to the cache, the store and a command's output."""

import asyncio
import csv
import io
import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from stored_photos import MODEL, listed, new, vector

from scenewise.cli.captioning import CaptionJob
from scenewise.domain.photos import Addition, Edit
from scenewise.domain.queries import Query
from scenewise.library.local import LocalLibrary
from scenewise.settings import PipelineSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.engine import Engine
from scenewise_models.matching import MatchRule
from scenewise_models.results import CaptionOptions, DetectedObject, Tag

BOX = (0.0, 0.0, 9.0, 9.0)
NAMED = {
    "objects": (DetectedObject("German shepherd", 0.9, BOX, "dog"), DetectedObject("cougar", 0.8, BOX, None)),
    "relations": (),
    "tags": (Tag("German shepherd", 0.7), Tag("animal", 0.9)),
    "kind": "painting",
}
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@on_sqlite
def test_filters_match_tags_kinds_labels_and_categories_in_any_case(store):
    store.put("c", MODEL, [new("named", **NAMED), new("other")])
    for field, names in {
        "tags": ["german SHEPHERD", "animal"],
        "kind": ["Painting"],
        "objects": ["dog", "german shepherd", "Cougar"],
    }.items():
        for name in names:
            assert [photo.id for photo in listed(store, {field: name})] == ["named"], name
    assert listed(store, {"tags": "shepherd"}) == listed(store, {"objects": "animal"}) == []
    assert store.get("c", "named") == new("named", **NAMED).photo


@on_sqlite
def test_search_counts_tags_and_kind_as_the_models_words_even_beside_an_edited_caption(store):
    store.put("c", MODEL, [new("named", 1, **NAMED), new("other", 2)])
    store.edit("c", "named", Edit(caption="Rex"))
    (hit,) = store.search(
        "c", MODEL, Query(vector(3), text="shepherd painting", rule=MatchRule(-1, 1))
    ).results[:1]
    assert (hit.id, hit.kind, hit.exact) == ("named", "painting", False)


def test_a_released_photo_has_its_labels_as_categories_and_claims_no_kind(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "released/data", tmp_path / "data")
    with closing(Database(tmp_path / "data")) as database:
        (ball,) = listed(Store(database), {"objects": "sports ball", "kind": {"exists": False}}, "shop")
    assert (ball.objects[0].category, ball.tags, ball.kind) == ("sports ball", (), None)


@on_sqlite
def test_a_scenes_names_pass_through_the_cache_into_every_output(
    store, photos, tmp_path, monkeypatch, capsys
):
    analyse = Engine.analyse
    monkeypatch.setattr(
        Engine, "analyse", lambda *given, **more: [replace(one, **NAMED) for one in analyse(*given, **more)]
    )
    library = LocalLibrary(PipelineSettings(), store)
    (path := tmp_path / "dog.jpg").write_bytes(photos["dog"])

    async def caption(format, xmp):
        await CaptionJob([path], format, CaptionOptions(), 0, False, tmp_path, xmp, [], "c", 1).run(library)
        return capsys.readouterr().out

    async def use():
        added = await library.add("c", Addition(photos["dog"]))
        return added, await caption("jsonl", False), await caption("csv", True)

    added, line, table = asyncio.run(use())
    assert library.inference.cache_hits == 2 and NAMED.items() <= vars(added).items()
    scene, (row,) = json.loads(line), csv.DictReader(io.StringIO(table))
    assert (scene["kind"], scene["tags"][1]) == ("painting", {"name": "animal", "score": 0.9})
    assert [thing["category"] for thing in scene["objects"]] == ["dog", None]
    assert (row["tags"], row["kind"]) == ("German shepherd, animal", "painting")
    keywords = ("German shepherd", "animal", "dog", "cougar", "painting")
    assert "".join(f"<rdf:li>{word}</rdf:li>" for word in keywords) in Path(f"{path}.xmp").read_text()
