"""Writers that work side by side on PostgreSQL, and adds that are committed in groups."""

import asyncio
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import psycopg
import pytest
import sqlalchemy as sa
from stored_photos import MODEL, complete, found, listed, looked, new

from scenewise.domain.photos import Edit, SearchId
from scenewise.domain.timeline import Timeline
from scenewise.errors import Conflict, NotFound, ServiceError
from scenewise.library import gathering
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.model_change import Reindex
from scenewise.storage.sql.photo_rows import write_photos
from scenewise.storage.store import Store

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
PATIENCE = 60


@contextmanager
def uncommitted(database, change):
    """Make a change in another thread, which commits it when the block ends."""
    made, released = threading.Event(), threading.Event()

    def slowly(rows):
        change(rows)
        made.set()
        assert released.wait(PATIENCE)

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write_photos, database, "c", slowly)
        try:
            assert made.wait(PATIENCE)
            yield
        finally:
            released.set()
        writing.result()


def inserting(*additions):
    return lambda rows: rows.insert(additions)


def racing(database, change, rival):
    """Return what `rival` does when it has had to wait for an uncommitted change."""
    is_waiting = sa.text("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
    with ThreadPoolExecutor(1) as thread, uncommitted(database, change):
        outcome = thread.submit(rival)
        while not outcome.done():
            with database.reading() as connection:
                if connection.scalar(is_waiting):
                    break
        assert not outcome.done()
    return outcome.result()


@on_postgresql
def test_a_photo_that_commits_after_later_ones_is_missed_by_nothing(store, database):
    store.put("c", MODEL, [new(n, n) for n in range(10, 14)])
    early, late = Store(database), Store(database)
    queue = Reindex(database, "c", SearchId(MODEL), CaptionModel("captions-2"))
    assert found(early, 10) == ["10"]
    with uncommitted(database, inserting(new("slow", 1))):
        store.put("c", MODEL, [new("quick", 2)])
        store.edit("c", "10", Edit(caption="Rex"))
        store.delete("c", "11")
        for replica in (early, late, early, late):
            assert found(replica, 2) == ["quick"] and len(found(replica, 2, 9)) == 4
        assert (complete(queue), store.collection("c").count) == (4, 4)
        version = store.collection("c").version
    for replica in (early, late, early):
        assert found(replica, 1) == ["slow"] and len(found(replica, 1, 9)) == 5
    assert (looked(queue).remaining, complete(queue)) == (1, 1)
    assert store.collection("c").count == 5 and store.collection("c").version != version


@on_postgresql
def test_a_copy_that_commits_after_a_later_one_is_still_compared_with_it(store, database):
    store.put("c", MODEL, [new("other", content_hash="other")])
    with uncommitted(database, inserting(new("slow", 1))):
        store.put("c", MODEL, [new("quick", 1)])
        assert store.duplicates.find("c", 10, 0).groups == []
    (group,) = store.duplicates.find("c", 10, 0).groups
    assert sorted(photo.id for photo in group.photos) == ["quick", "slow"]


@on_postgresql
def test_two_writers_of_one_id_leave_one_photo_with_its_words(store, database):
    store.put("c", MODEL, [new("first", content_hash="first")])
    captioned = new("a", 1, caption="Rex", model_caption="a dog")
    (photo,) = racing(database, inserting(captioned), lambda: store.put("c", MODEL, [new("a", 2)]))
    assert (photo.caption, found(store, 2, 9)) == ("Rex", ["a", "first"])

    def replace_it(rows):
        rows.delete("a")
        rows.insert([new("a", 3)])

    racing(database, replace_it, lambda: store.edit("c", "a", Edit(caption="Fido")))
    assert (store.get("c", "a").caption, store.preview("c", "a")) == ("Fido", b"preview 3")

    with pytest.raises(Conflict):
        racing(database, inserting(new("b")), lambda: store.edit("c", "a", Edit(id="b")))
    other = new("c", content_hash="other")
    assert racing(database, inserting(new("c")), lambda: store.put_if_new("c", MODEL, other)).id == "c (2)"


@on_postgresql
def test_a_deadlock_is_resolved_without_an_error(store, database):
    store.put("c", MODEL, [new("a"), new("b")])
    both_hold_one = threading.Barrier(2)

    def edit_both(first, second):
        def change(rows):
            photos = [rows.get(first)]
            if rows.is_shared:
                both_hold_one.wait(PATIENCE)
            for photo in [*photos, rows.get(second)]:
                rows.update(photo.id, replace(photo, metadata=photo.metadata | {first: True}))

        write_photos(database, "c", change)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(edit_both, "ab", "ba"))
    assert len(listed(store, {"metadata.a": True, "metadata.b": True})) == 2


@on_postgresql
def test_writers_take_turns_while_the_first_release_is_connected(store, database, database_url):
    with psycopg.connect(database_url, application_name="scenewise"):
        store.put("c", MODEL, [new("a")])
        racing(database, inserting(new("b")), lambda: store.put("c", MODEL, [new("c")]))
    assert store.collection("c").count == 3


@on_postgresql
def test_whatever_replicas_do_at_once_no_words_are_lost_and_the_counts_are_true(database):
    replicas, written = [Store(database) for _ in range(4)], []
    replicas[0].put("c", MODEL, [new("first")])

    def work(number):
        choose, store = random.Random(number), replicas[number]

        def picture(photo_id, seed):
            taken = choose.choice([None, "2019-07-14T09:00:00", "2021-01-01T00:00:00"])
            return new(photo_id, seed, content_hash=f"hash {seed}", taken=taken)

        for turn in range(25):
            seed, contested = 1000 * (number + 1) + turn, choose.sample(range(6), 3)
            match choose.choice(["put", "put", "edit", "edit", "upload", "delete"]):
                case "put":
                    store.put(
                        "c", MODEL, [picture(seed, seed), *(picture(n, seed * 10 + n) for n in contested)]
                    )
                    assert found(replicas[number - 1], seed) == [str(seed)]
                case "edit":
                    with suppress(ServiceError):  # The photo is absent, or has a person's caption already.
                        edit = Edit(caption=f"words {seed}", expected_caption=new("").photo.caption)
                        written.append(store.edit("c", str(contested[0]), edit).caption)
                case "upload":
                    store.put_if_new("c", MODEL, picture("upload", 500 + turn // 4))
                case "delete":
                    store.put("c", MODEL, [picture(f"brief {contested[0] % 2}", seed)])
                    with suppress(NotFound):
                        store.delete("c", f"brief {contested[0] % 2}")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    store = replicas[0]
    photos, aside = listed(store), store.records.set_aside("c", 1000, None).set_aside
    kept = [photo.caption for photo in photos if photo.caption_edited] + [entry.caption for entry in aside]
    assert sorted(kept) == sorted(written) != []
    assert len({photo.content_hash for photo in photos}) == len(photos) == store.collection("c").count
    assert store.timeline("c", None) == Timeline.of(Counter(one.taken and one.taken[:7] for one in photos))
    for replica in replicas:
        assert sorted(found(replica, 0, 1000)) == [photo.id for photo in photos]


def test_waiting_adds_share_a_commit_and_a_bad_one_fails_alone(store, database):
    store.put("c", MODEL, [new("first")])
    commits = []

    def alone(rows):
        rows.require_alone()
        sa.event.listen(rows.connection.engine, "commit", commits.append)

    with uncommitted(database, alone):
        additions = [new(n, n, width=None if n == 70 else 640) for n in range(100)]
        outcomes = [store.groups.submit("c", MODEL, one) for one in additions]
    assert [n for n, outcome in enumerate(outcomes) if outcome.exception()] == [70]
    assert len(commits) < 30 and store.collection("c").count == 100
    assert outcomes[99].result() == store.get("c", "99")


def test_photos_of_one_id_in_a_group_are_put_in_turn(store):
    first, second = new("a", caption="Rex", model_caption="a dog"), new("a", 2)
    assert [photo.caption for photo in store.put_each("c", MODEL, [first, second])] == ["Rex", "Rex"]
    assert store.put_each("c", MODEL, [new("a"), new("b")], overwrite=False) == [None, new("b").photo]


def test_a_finished_photo_waits_for_others_only_while_the_models_have_a_queue(monkeypatch):
    monkeypatch.setattr(gathering, "_LONGEST_WAIT", PATIENCE)

    async def finished_after_each():
        group, counts = gathering.Gathering(2), []
        analyses = [asyncio.Event() for _ in range(5)]
        adds = [asyncio.create_task(group.join(analysis.wait())) for analysis in analyses]
        for analysis in analyses:
            await asyncio.sleep(0.01)
            analysis.set()
            for _ in range(5):
                await asyncio.sleep(0)
            counts.append(sum(add.done() for add in adds))
        return counts

    assert asyncio.run(finished_after_each()) == [0, 0, 0, 4, 5]
