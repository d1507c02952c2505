"""Moving collections to other models, by `reindex` and unasked, with stand-ins for the models' results."""

import time
from contextlib import closing

import pytest
import sqlalchemy as sa
from stored_photos import MODEL, PHOTO, complete, found, listed, looked, new, renew, vector

from scenewise.domain.photos import Edit, SearchId
from scenewise.errors import InvalidRequest, ModelMismatch
from scenewise.storage.sql import model_change
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.model_change import Reindex, Upgrade
from scenewise.storage.sql.schema import staged_vectors
from scenewise.storage.store import Store

NEXT, RELEASED = SearchId("model-2", [MODEL]), "272db975d2323b19"
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def released(numbers):
    return [new(n, n, caption_id=RELEASED) for n in numbers]


def upgrade(database, caption_id="captions-2", search_id=NEXT, **setup):
    return Upgrade(database, "c", search_id, CaptionModel(caption_id, **setup))


def staged(database):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(staged_vectors))


def test_reindexing_resumes_follows_writes_and_switches_at_once(database, store, open_replica):
    old, upgraded, models = open_replica(), open_replica(), (SearchId("model-2"), CaptionModel("captions-2"))
    old.put("c", MODEL, [new(n, n) for n in range(6)])
    old.put("spared", MODEL, [new(1, 1)])
    abandoned = looked(Reindex(database, "c", *models))
    renew(abandoned, abandoned.claim(2))

    change = looked(Reindex(database, "c", *models))
    assert change.remaining == 4
    tasks = change.claim(2)
    old.put("c", MODEL, [new(0, 50)])
    old.delete("c", "2")
    old.edit("c", "3", Edit(caption="Rex", id="moved"))
    while tasks:
        renew(change, tasks)
        assert found(old, 1) == ["1"]
        with pytest.raises(ModelMismatch):
            found(upgraded, 1001, model="model-2")
        tasks = looked(change).claim(2)
    assert looked(change).can_finish
    old.put("c", MODEL, [new("late", 60)])
    list(change.finish())
    assert complete(change) == 1 and change.is_done and not staged(database)

    for seed, name in {1050: "0", 1001: "1", 1003: "moved", 1005: "5", 1060: "late"}.items():
        assert found(upgraded, seed, model="model-2") == found(old, seed, model="model-2") == [name]
    with pytest.raises(ModelMismatch):
        old.put("c", MODEL, [new("too late")])
    assert [photo.caption for photo in listed(store)] == ["new words"] * 5 + ["Rex"]
    assert store.get("c", "moved").model_caption == "new words"
    assert listed(store, {"objects": "horse"}) == []
    assert (found(store, 1, collection="spared"), store.get("spared", "1").caption) == (["1"], PHOTO.caption)


@on_sqlite
@pytest.mark.parametrize("change", [Reindex, Upgrade])
def test_a_change_of_the_caption_model_alone_keeps_the_vectors(database, store, change):
    store.put("c", MODEL, released([1]))
    complete(change(database, "c", SearchId(MODEL), CaptionModel("captions-2")))
    assert store.get("c", "1").caption == "new words"
    assert store.vector("c", MODEL, "1") @ vector(1) == pytest.approx(1, abs=1e-3)


def test_an_earlier_collection_serves_and_takes_adds_at_every_step_of_its_move(database, store, monkeypatch):
    monkeypatch.setattr(model_change, "_ROWS_AT_ONCE", 2)
    store.put("c", MODEL, released(range(7)))
    store.edit("c", "1", Edit(caption="Rex"))
    store.edit("c", "2", Edit(caption=PHOTO.caption))  # This is how a reviewer approves a caption.
    assert found(store, 3, model=NEXT) == ["3"]
    store.put("c", NEXT, [new("added", 70, caption_id="captions-2")])
    change = looked(upgrade(database))
    assert change.remaining == 7
    renew(change, change.claim(10))
    assert found(store, 3) == found(store, 3, model=NEXT) == ["3"]

    next(looked(change).finish())  # The process is killed after the first step of the exchange.
    change = looked(upgrade(database))
    assert (change.remaining, change.can_finish) == (0, True)
    for step, _ in enumerate(change.finish()):
        store.put("c", NEXT, [new(f"at {step}", 80 + step, caption_id="captions-2")])
        assert found(store, 80 + step, model=NEXT) == [f"at {step}"]
    assert step > 3 and looked(change).is_done and not staged(database)
    assert store.collections()[0].search_id == NEXT
    assert [found(store, seed, model=NEXT) for seed in (1000, 1006, 70)] == [["0"], ["6"], ["added"]]
    assert [store.get("c", key).caption for key in "012"] == ["new words", "Rex", PHOTO.caption]


@on_sqlite
def test_staged_vectors_that_a_kill_left_behind_are_removed(database, store):
    store.put("c", MODEL, released(range(3)))
    change = looked(upgrade(database))
    renew(change, change.claim(3))
    next(looked(change).finish())
    assert (store.collections()[0].search_id, staged(database)) == (NEXT, 3)
    assert (complete(upgrade(database)), staged(database)) == (0, 0)


def test_a_move_waits_until_no_replica_of_another_version_is_connected(tmp_path, postgres_server):
    url = postgres_server.new_database()
    with closing(Database(tmp_path, url)) as database, closing(Database(tmp_path, url)):
        Store(database).put("c", MODEL, released(range(3)))
        with closing(Database(tmp_path, f"{url}?application_name=scenewise")) as older:
            change = upgrade(database)
            assert complete(change) == 3 and "409" in change.paused
            Store(older).put("c", MODEL, released([3]))
            assert complete(change) == 1 and found(Store(older), 3) == ["3"]
        deadline = time.monotonic() + 10
        while complete(change) or not change.is_done:  # PostgreSQL ends a closed session a moment later.
            assert time.monotonic() < deadline
        assert found(Store(database), 1003, model=NEXT) == ["3"] and change.paused is None
        with closing(Database(tmp_path, f"{url}?application_name=shop")) as renamed:
            assert renamed.may_have_other_versions() and not database.may_have_other_versions()


@on_sqlite
@pytest.mark.parametrize(("error", "moves"), [(InvalidRequest("damaged"), True), (MemoryError(), False)])
def test_only_a_failure_that_may_pass_holds_up_a_move(database, store, error, moves):
    store.put("c", MODEL, released(range(3)))
    change = looked(upgrade(database))
    change.settle({change.claim(1)[0].key: error})
    assert (complete(change), change.failed) == (2, 1)
    assert (store.collections()[0].search_id == NEXT) == moves
    assert found(store, 0, model=NEXT) == ["0"]


@on_sqlite
def test_a_collection_of_another_search_model_is_refused_and_left_alone(database, store):
    before = store.put("c", "model-0", released([1]))
    assert complete(upgrade(database)) == 0 and listed(store) == before
    with pytest.raises(ModelMismatch, match="scenewise reindex c"):
        found(store, 1, model=NEXT)


@on_sqlite
def test_a_collection_that_fine_tuned_weights_captioned_stays_theirs(database, store):
    store.put("c", MODEL, [new(1, 1), new(2, 2), *released([3])])
    change = upgrade(database)
    assert complete(change) == 1 and change.is_done
    assert [photo.caption for photo in listed(store)] == [PHOTO.caption, PHOTO.caption, "new words"]
    assert found(store, 1) == found(store, 1, model=NEXT) == ["1"]


@on_sqlite
def test_a_photo_from_a_backup_of_before_the_move_gets_a_new_vector_too(database, store):
    store.put("c", NEXT, released([1]))
    assert complete(upgrade(database)) == 1 and found(store, 1001, model=NEXT) == ["1"]


SHIPPED, TUNED, NAMED = {}, {"weights": "/tuned"}, {"names_saved": 1.0}


@on_sqlite
@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        (SHIPPED, SHIPPED, "second"),
        (TUNED, TUNED, "second"),
        (SHIPPED, NAMED, "second"),
        (NAMED, NAMED, "second"),
        (TUNED, TUNED | NAMED, "second"),
        (NAMED, SHIPPED, "first"),
        (SHIPPED, TUNED, None),
        (TUNED, SHIPPED, None),
        (TUNED, NAMED, None),
        (TUNED, {"weights": "/other"}, None),
    ],
)
def test_two_caption_models_on_one_collection_never_undo_each_other(database, store, first, second, winner):
    setups = {"first": first, "second": second}
    for caption_id, setup in setups.items():
        CaptionModel(caption_id, **setup).register(database)
        store.put("c", NEXT, [new(caption_id, caption_id=caption_id)])
    redone = sum(complete(upgrade(database, name, **setup)) for name, setup in [*setups.items()] * 3)
    assert redone == (winner is not None)
    assert [photo.caption_id for photo in listed(store)] == ([winner] * 2 if winner else list(setups))


@on_sqlite
def test_a_file_of_names_that_is_changed_back_renews_the_captions_again(database, store):
    store.put("c", NEXT, released([1]))
    for caption_id in ("names-1", "names-2", "names-1"):
        assert complete(upgrade(database, caption_id, names_saved=time.time())) == 1
