"""Stored text: its queue, what keeps it, and how a query finds it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_photos import MODEL, SHARING_A_STORE, listed, looked, new, vector

from scenewise.domain.photos import Addition, Edit, SearchId
from scenewise.domain.queries import Query
from scenewise.storage.archive import read_archive, write_archive
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.key_sets import EVERY_PHOTO
from scenewise.storage.sql.model_change import Reindex
from scenewise.storage.sql.photo_rows import open_photos
from scenewise.storage.sql.read_text import keys_with_text
from scenewise.storage.sql.text_queue import TextQueue
from scenewise_models.matching import MatchRule
from scenewise_models.results import Caption, Reading, Scene

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
SALE = Reading("Summer sale\nsmall print", "Summer sale")
TEXTS = {
    "grocer": "HARTLEY'S GROCERS\nMILK 1.65\nTOTAL £15.37",
    "other grocer": "HARTLEY'S GROCERS\n15 EGGS 3.37\nTOTAL £8.20",
    "misread": "WAITR0SE\nTOTAL 23.45",
    "chat": "Where is the key?\nUnder the blue flowerpot by the shed",
    "scattered": "The flowerpot is sold out. Blue ones are under offer.",
    "garbled": "Your parcel was l3#t with a nei9hb0ur at number nine",
    "split": "Polaroid One Step camera",
    "peach": "A red peach beside a car",
    "chinese": "欢迎光临青森银行",
}


def unread(photo_id, **fields):
    photo = new(photo_id, **{"caption": "A banner.", "kind": "document", "text_state": "queued"} | fields)
    return replace(photo, unread_file=b"the upload")


def read_all(store, state="done", folder=None, captions="captions-1"):
    queue, given = TextQueue(store.database, "c", CaptionModel(captions), folder), []
    while tasks := looked(queue).claim(2):
        queue.settle({task.key: (SALE, state) for task in tasks})
        given += [task.preview for task in tasks]
    assert looked(queue).is_done
    return given


def unread_file(store, photo_id):
    with open_photos(store.database, "c") as rows:
        return rows.unread_file(photo_id)


def test_an_upload_is_kept_until_it_is_read_and_a_persons_caption_stays(store):
    store.put("c", MODEL, [unread("plain"), unread("edited"), unread("no text", text_state="done")])
    store.edit("c", "edited", Edit(caption="Our sale"))
    assert read_all(store) == [b"the upload"] * 2 and unread_file(store, "plain") is None
    plain, edited = store.get("c", "plain"), store.get("c", "edited")
    assert (plain.text, plain.caption) == (SALE.text, 'A banner that reads "Summer sale".')
    assert (edited.text, edited.caption, edited.model_caption) == (SALE.text, "Our sale", plain.caption)


def test_a_photo_read_from_its_preview_is_read_again_where_its_folder_is(store):
    store.put("c", MODEL, [unread("home/a%/one.png"), unread("home/ab/two.png")])
    assert len(read_all(store, "preview")) == 2 and not read_all(store)
    assert store.keep_unchanged("c", MODEL, Addition(b"", "home/ab/two.png"), "hash", "captions-1") is None
    assert len(read_all(store, "preview", "home/a%/")) == 1  # The original could not be opened.
    assert len(read_all(store, "done", "home/a%/")) == 1 and not read_all(store, "done", "home/a%/")


@on_sqlite
@pytest.mark.parametrize(
    ("quotes", "caption"), [(True, 'A poster that reads "Summer sale".'), (False, "A poster.")]
)
def test_new_models_keep_the_text_and_quote_it_unless_they_have_a_house_style(store, quotes, caption):
    store.put("c", MODEL, [unread("read")])
    read_all(store, captions="another model's")
    assert store.get("c", "read").caption == "A banner."
    store.put("c", MODEL, [new("from an earlier release")])
    queue = Reindex(store.database, "c", SearchId(MODEL), CaptionModel("captions-2", quotes=quotes))
    scene = Scene(vector(0), (), (), (Caption("A poster.", 0.9),), kind="document", shows_text=True)
    queue.settle({task.key: scene for task in looked(queue).claim(2)})
    photo = store.get("c", "read")
    assert (photo.caption, photo.text, photo.text_state) == (caption, SALE.text, "done")
    assert store.get("c", "from an earlier release").text_state == "queued"


def test_an_export_holds_the_text_and_the_uploads_that_wait(store, tmp_path):
    photos = [new("read", text="Sale", main_words="Sale", text_state="done"), unread("waiting")]
    store.put("c", MODEL, photos)
    with (path := tmp_path / "export").open("wb") as file:
        write_archive(store.database, [], file)
    ((_, imported, _),) = read_archive(path)
    assert [one.photo for one in imported] == [one.photo for one in photos]
    assert [one.unread_file or None for one in imported] == [None, b"the upload"]


@on_sqlite
def test_deleting_a_photo_leaves_no_trace_of_its_text_or_upload(store, tmp_path):
    store.put("c", MODEL, [unread("secret", text="Quetzalcoatlus"), new("other")])
    store.delete("c", "secret")
    store.database.close()
    left = b"".join(path.read_bytes() for path in tmp_path.glob("scenewise.db*")).lower()
    assert b"quetzalcoatlus" not in left and b"the upload" not in left


def matches(store, query):
    with open_photos(store.database, "c") as rows:
        found = keys_with_text(rows, query, EVERY_PHOTO)
    return [list(TEXTS)[key - 1] for key in sorted(found, key=lambda key: -found[key].score)]


@pytest.fixture
def texts(store):
    store.put("c", MODEL, [new(name, text=text) for name, text in TEXTS.items()])
    return store


def test_a_query_finds_the_text_that_holds_it_best(texts):
    expected = {
        "hartley's 15.37": ["grocer"],
        "receipt from Hartleys for £8,20": ["other grocer"],
        "hartley": ["grocer", "other grocer"],
        "waitrose": ["misread"],
        "sainsbury 23.45": ["misread"],
        "under the blue flowerpot": ["chat", "scattered"],
        "parcel was left with a neighbour at number nine": ["garbled"],
        "blue flowerpat": ["chat", "scattered"],
        "onestep": ["split"],
        "青森银行": ["chinese"],
        "beach": [],
        "red bicycle": [],
        "polaroid of a dog in the snow": [],
        "23.46": [],
        "?!": [],
    }
    assert {query: matches(texts, query) for query in expected} == expected


def test_a_filter_on_text_takes_a_phrase(texts):
    assert [photo.id for photo in listed(texts, {"text": "Blue flowerpot"})] == ["chat"]
    assert len(listed(texts, {"not": {"text": "flowerpot"}})) == len(TEXTS) - 2


def test_a_phrase_comes_first_but_a_page_that_mentions_a_thing_does_not_displace_photos_of_it(open_replica):
    store = open_replica()
    page = "My dog hates baths. Keep off the grass by the beach."
    store.put("c", MODEL, [new("shown", 1, caption="a sight"), new("page", 2, caption="a page", text=page)])

    def search(text, like):
        query = Query(like, text=text, rule=MatchRule(floor=0.05, vagueness=0))
        return [hit.id for hit in store.search("c", MODEL, query).results]

    def unlike(*seeds):
        """Return a vector at right angles to these photos'."""
        return np.linalg.svd(np.stack(list(map(vector, seeds))))[2][-1]

    shown = 0.2 * vector(1) + 0.98 * unlike(1, 2)
    assert search("dog", shown) == search("a dog on a beach", shown) == ["shown"]
    assert search("keep off the grass", shown) == ["page", "shown"]
    store.put("c", MODEL, [new("sign", 2, caption='A sign that reads "Dog beach".', text="Dog beach")])
    assert search("dog beach", shown) == ["sign", "shown"]
    assert search("my dog hates batths", shown) == ["page", "shown"]
    assert search("baths", unlike(1, 2)) == ["page"]
    store.put("c", MODEL, [new("shown", 1, caption="grass")])
    assert search("grass", 0.1 * vector(1) + unlike(1, 2)) == ["shown"]


@SHARING_A_STORE
@given(st.text(max_size=300))
def test_any_query_can_be_looked_up(texts, query):
    assert set(matches(texts, query)) <= set(TEXTS)
