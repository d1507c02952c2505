"""Batches, listing, editing, and the ways to search beyond one text."""

import base64
import csv
import hashlib
import io
import json

import pytest

PICTURE = b"P5 1 1 255 \x80"
ZOO = "/v1/collections/zoo"


def batch(server, collection, images, **fields):
    files = [("image", image) for image in images]
    return server.http.post(f"/v1/collections/{collection}/batch", files=files, data=fields)


def ids(reply):
    return [hit["id"] for hit in reply.raise_for_status().json()["results"]]


@pytest.fixture(scope="module", autouse=True)
def zoo(server, photos):
    labels = ["zebra", "giraffe", "bus", "pizza"]
    metadata = [json.dumps({"year": 2020 + n, "place": ["Tavira", "Porto"][n % 2]}) for n in range(4)]
    reply = batch(server, "zoo", [photos[label] for label in labels], id=labels, metadata=metadata)
    assert ids(reply) == labels


def test_each_photo_of_a_batch_succeeds_or_fails_alone(server, photos):
    reply = batch(
        server,
        "mixed",
        [photos["bus"], b"%PDF-1.7", PICTURE, PICTURE, PICTURE, photos["zebra"]],
        id=["same", "pdf", "a//b", "list", "", "same"],
        metadata=['{"n": 1}', "", "", "[]", "", ""],
    )
    first, pdf, bad_id, bad_metadata, unnamed, last = reply.raise_for_status().json()["results"]
    assert [(one["id"], one["error"]["param"]) for one in (pdf, bad_id, bad_metadata)] == [
        ("pdf", "image"),
        ("a//b", "id"),
        ("list", "metadata"),
    ]
    assert unnamed["id"] == hashlib.sha256(PICTURE).hexdigest()
    stored = server.http.get("/v1/collections/mixed/images/same").json()
    assert stored["content_hash"] == last["content_hash"] != first["content_hash"]
    assert stored["metadata"] == {"n": 1}


def test_sending_a_photo_again_decodes_nothing_and_applies_its_metadata(server, photos):
    assert server.add("again", photos["bus"], id="a", metadata='{"n": 1}').json()["unchanged"] is False
    before = server.status()["queues"]
    for form, metadata in (({}, {"n": 1}), ({"metadata": '{"m": 2}'}, {"m": 2}), ({"metadata": "{}"}, {})):
        added = server.add("again", photos["bus"], id="a", **form).json()
        assert (added["unchanged"], added["metadata"]) == (True, metadata)
    assert server.status()["queues"] == before


def test_a_photo_is_edited_and_renamed_without_sending_it(server, photos):
    path = "/v1/collections/edits/images"
    original = server.add("edits", photos["zebra"], id="a").json()["caption"]
    server.add("edits", PICTURE, id="taken")
    assert server.http.patch(f"{path}/a", json={"id": "taken"}).json()["error"]["code"] == "conflict"
    server.http.patch(f"{path}/a", json={"caption": "Marty", "id": "b/c"}).raise_for_status()
    edited = server.http.patch(f"{path}/b/c", json={"metadata": {"n": 1}}).json()
    assert (edited["caption"], edited["caption_edited"], edited["metadata"]) == ("Marty", True, {"n": 1})
    assert server.add("edits", photos["bus"], id="b/c").json()["caption"] == "Marty"
    assert server.add("edits", photos["zebra"], id="b/c").json()["caption"] == "Marty"
    restored = server.http.patch(f"{path}/b/c", json={"caption": None}).json()
    assert (restored["caption"], restored["caption_edited"]) == (original, False)


def test_a_photo_has_its_date_taken_beside_the_metadata_that_was_sent(server, formats_dir):
    added = server.add("dated", (formats_dir / "pug.heic").read_bytes(), metadata='{"a": 1}').json()
    assert added["metadata"] == {"a": 1} and added["taken"].startswith("20")
    assert server.add("dated", PICTURE).json()["taken"] is None
    asked = {"q": "a dog", "min_score": -1, "filter": json.dumps({"taken": {"gte": added["taken"][:4]}})}
    hits = server.http.get("/v1/collections/dated/search", params=asked).json()["results"]
    assert [(hit["id"], hit["taken"]) for hit in hits] == [(added["id"], added["taken"])]


def test_photos_are_listed_by_page(server):
    asked = {"order": "id", "limit": 2, "filter": '{"metadata.year": {"gte": 2021}}'}
    first = server.http.get(f"{ZOO}/images", params=asked).json()
    last = server.http.get(f"{ZOO}/images", params=asked | {"cursor": first["next_cursor"]}).json()
    assert [photo["id"] for photo in first["images"] + last["images"]] == ["bus", "giraffe", "pizza"]
    assert (first["count"], last["next_cursor"]) == (3, None)


def test_alt_text_is_exported_whole_in_order_of_id(server):
    listed = server.http.get(f"{ZOO}/images?order=id").json()["images"]
    rows = csv.DictReader(io.StringIO(server.http.get(f"{ZOO}/alt-text").content.decode("utf-8-sig")))
    assert [(row["id"], row["caption"], row["caption_edited"]) for row in rows] == [
        (photo["id"], photo["caption"], "false") for photo in listed
    ]
    lines = map(json.loads, server.http.get(f"{ZOO}/alt-text?format=jsonl").content.splitlines())
    assert [line["metadata"] for line in lines] == [photo["metadata"] for photo in listed]
    assert server.http.get("/v1/collections/absent/alt-text").status_code == 404


def test_a_search_takes_a_filter_an_offset_a_photo_and_a_negative(server):
    def search(**asked):
        return ids(server.http.get(f"{ZOO}/search", params=asked))

    assert search(q="a zebra", filter='{"metadata.place": "Porto"}', limit=1, min_score=-1) == ["giraffe"]
    assert search(q="a zebra", offset=1, limit=1, min_score=-1) == ["giraffe"]
    assert search(like="zebra", limit=1) == ["giraffe"]
    assert search(q="an animal", limit=1, **{"not": "a zebra"}) == ["giraffe"]
    assert search(q="an animal", limit=1, **{"not": "a giraffe"}) == ["zebra"]
    assert set(search(q="tavira")[:2]) == {"zebra", "bus"}


def test_a_search_takes_weighted_terms_or_an_uploaded_picture(server, photos):
    def best(*terms, **more):
        return ids(server.http.post(f"{ZOO}/search", json={"terms": terms, "limit": 1, **more}))

    assert best({"text": "a bus", "weight": 3}, {"text": "a pizza"}) == ["bus"]
    assert best({"text": "a bus"}, {"text": "a pizza", "weight": 3}) == ["pizza"]
    assert best({"id": "giraffe"}) == ["zebra"]
    uri = "data:image/avif;base64," + base64.b64encode(photos["zebra"]).decode()
    assert best({"image": uri}, filter={"metadata.place": "Porto"}) == ["giraffe"]
    uploaded = server.http.post(f"{ZOO}/search?limit=1", files={"image": photos["pizza"]}).json()["results"]
    assert [(hit["id"], hit["score"]) for hit in uploaded] == [("pizza", pytest.approx(1, abs=1e-2))]
    assert uploaded[0].keys() >= {"width", "height", "confidence", "caption", "metadata"}


def test_texts_are_ranked_for_a_picture(server, photos):
    texts = ["a city bus", "a zebra", "an animal"]
    reply = server.http.post("/v1/rankings", files={"image": photos["zebra"]}, data={"text": texts})
    assert [(one["index"], one["text"]) for one in reply.json()["results"]] == [
        (n, texts[n]) for n in (1, 2, 0)
    ]


@pytest.mark.parametrize(
    ("request_line", "options", "status", "param"),
    [
        (f"POST {ZOO}/batch", {"files": [("image", PICTURE)] * 2, "data": {"id": "a"}}, 400, "id"),
        (f"POST {ZOO}/batch", {"files": [("image", PICTURE)] * 257}, 400, "image"),
        (f"GET {ZOO}/images?cursor=nonsense", {}, 400, "cursor"),
        (f"GET {ZOO}/images?filter=[", {}, 400, "filter"),
        (f"GET {ZOO}/images?order=size", {}, 400, "order"),
        (f"PATCH {ZOO}/images/bus", {"json": {"captoin": "a"}}, 400, "captoin"),
        (f"PATCH {ZOO}/images/bus", {"json": {"caption": "\0"}}, 400, "caption"),
        (f"PATCH {ZOO}/images/bus", {"json": {"id": "../a"}}, 400, "id"),
        (f"PATCH {ZOO}/images/bus", {"json": {"metadata": {"a": "a" * 70_000}}}, 400, "metadata"),
        (f"PATCH {ZOO}/images/absent", {"json": {}}, 404, "id"),
        (f"GET {ZOO}/search?like=absent", {}, 404, "id"),
        (f"GET {ZOO}/search?like=%00", {}, 400, "like"),
        (f"GET {ZOO}/search?not=dogs", {}, 400, "q"),
        (f"POST {ZOO}/search", {"json": {"terms": []}}, 400, "terms"),
        (f"POST {ZOO}/search", {"json": {"terms": [{"text": "a", "id": "bus"}]}}, 400, "terms[0]"),
        (
            f"POST {ZOO}/search",
            {"json": {"terms": [{"id": "bus"}, {"id": "bus", "weight": -1}]}},
            400,
            "terms",
        ),
        (f"POST {ZOO}/search", {"files": {"image": PICTURE}, "data": {"limit": "many"}}, 400, "limit"),
        ("POST /v1/rankings", {"files": {"image": PICTURE}}, 400, "text"),
    ],
    ids=lambda value: None if isinstance(value, str | int) else "",
)
def test_a_bad_request_names_the_part_at_fault(server, request_line, options, status, param):
    reply = server.http.request(*request_line.split(" ", 1), **options)
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)
