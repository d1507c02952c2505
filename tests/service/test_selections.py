"""Photos that ids or a filter choose are counted and deleted, and a collection's version follows changes."""

import pytest
from stored_photos import MODEL, listed, new

from scenewise.domain.deletions import Deleted, Deletion
from scenewise.domain.files import FileChanges, FileRecord
from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Edit
from scenewise.errors import Changed, InvalidRequest
from scenewise.storage.sql import erasing

UNREVIEWED = parse_filter({"caption_edited": False})


def test_the_version_changes_with_every_change_and_with_nothing_else(store):
    file, seen = FileRecord("/a", "/", "stamp"), []
    for change in (
        lambda: store.put("c", MODEL, [new("a", file=file), new("b"), new("c")]),
        lambda: store.put("c", MODEL, [new("b", 1)]),
        lambda: store.edit("c", "b", Edit(caption="")),
        lambda: store.edit("c", "b", Edit(id="renamed")),
        lambda: store.records.change_files("c", FileChanges(missing=["a"])),
        lambda: store.delete("c", "a"),
        lambda: store.delete_photos("c", Deletion(("c",))),
        lambda: (store.delete_collection("c"), store.put("c", MODEL, [new("a")])),
    ):
        change()
        seen.append(store.collection("c").version)
    assert len(set(seen)) == len(seen)
    store.put("other", MODEL, [new("a")])
    store.put("c", MODEL, [new("a")], overwrite=False)
    assert store.collection("c").version == store.collections()[0].version == seen[-1]


def test_photos_are_counted_by_month_within_a_filter(store):
    dates = ["2019-07-14T09:30:00", "2019-07-01T00:00:00", "2021-01-01T00:00:00", None, "soon"]
    store.put("c", MODEL, [new(n, taken=taken, metadata={"n": n}) for n, taken in enumerate(dates)])
    timeline = store.timeline("c", parse_filter({"metadata.n": {"gte": 1}}))
    months = [(month.month, month.count) for year in timeline.years for month in year.months]
    assert (months, timeline.undated) == ([("2021-01", 1), ("2019-07", 1)], 2)


def test_a_filter_that_matches_everything_deletes_only_with_the_right_count(store):
    store.put("c", MODEL, [new(n) for n in range(30)])
    store.put("other", MODEL, [new(0)])
    with pytest.raises(InvalidRequest, match='"expected_count": 30'):
        store.delete_photos("c", Deletion(UNREVIEWED))
    with pytest.raises(Changed):
        store.delete_photos("c", Deletion(UNREVIEWED, expected_count=29))
    assert store.delete_photos("c", Deletion(UNREVIEWED, dry_run=True)) == Deleted(30, 0, 0, 0)
    assert store.delete_photos("c", Deletion(UNREVIEWED, expected_count=30)).deleted == 30
    assert [one.count for one in store.collections()] == [0, 1]


def test_a_persons_caption_is_deleted_only_knowingly_and_its_file_is_kept_out(store):
    store.put("c", MODEL, [new("a", file=FileRecord("/a", "/", "stamp"), model_caption="old"), new("b")])
    with pytest.raises(InvalidRequest, match="people captioned"):
        store.delete_photos("c", Deletion(parse_filter({"caption_edited": True})))
    assert store.delete_photos("c", Deletion(("a", "absent"))) == Deleted(1, 1, 1, 1)
    assert [one.id for one in store.records.files("c", 9, None, excluded=True).files] == ["a"]


def test_writes_go_on_during_a_deletion_and_what_they_take_out_of_the_filter_stays(store, monkeypatch):
    store.put("c", MODEL, [new("kept", model_caption="old"), *(new(n) for n in range(40))])
    writes = [
        lambda: store.edit("c", "0", Edit(caption="Just reviewed.")),
        lambda: store.edit("c", "1", Edit(metadata={"still": "matches"})),
        lambda: store.put("c", MODEL, [new("2", 1), new("late")]),
    ]

    def write_between_steps(seconds):
        while seconds and writes:
            writes.pop()()

    monkeypatch.setattr(erasing, "sleep", write_between_steps)
    assert store.delete_photos("c", Deletion(UNREVIEWED)) == Deleted(40, 0, 0, 38)
    assert [photo.id for photo in listed(store)] == ["0", "2", "kept", "late"]


def test_a_photo_that_is_only_added_if_new_is_known_by_its_content(store):
    stored = [
        store.put_if_new("c", MODEL, new(photo_id, content_hash=content))
        for photo_id, content in [("v1.0/a", "1"), ("b.jpg", "1"), ("v1.0/a", "2"), ("v1.0/a", "3")]
    ]
    assert [photo.id for photo in stored] == ["v1.0/a", "v1.0/a", "v1.0/a (2)", "v1.0/a (3)"]
    assert [photo.unchanged for photo in stored] == [False, True, False, False]
