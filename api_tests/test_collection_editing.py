"""Batches, listing, editing, and the ways to search beyond one text."""

import base64
import csv
import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pillow_heif
import pytest
from PIL import ExifTags, Image

PICTURE = b"P5 1 1 255 \x80"
PARK = "/v1/collections/park"


def batch(server, collection, images, **fields):
    files = [("image", image) for image in images]
    return server.http.post(f"/v1/collections/{collection}/batch", files=files, data=fields)


def ids(reply):
    return [hit["id"] for hit in reply.raise_for_status().json()["results"]]


@pytest.fixture(scope="module", autouse=True)
def park(server, photos):
    labels = ["dog", "cat", "car", "sunflower"]
    metadata = [json.dumps({"year": 2020 + n, "place": ["Tavira", "Porto"][n % 2]}) for n in range(4)]
    reply = batch(server, "park", [photos[label] for label in labels], id=labels, metadata=metadata)
    assert ids(reply) == labels


def test_each_photo_of_a_batch_succeeds_or_fails_alone(server, photos):
    reply = batch(
        server,
        "mixed",
        [photos["car"], b"%PDF-1.7", PICTURE, PICTURE, PICTURE, photos["dog"]],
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
    assert server.add("again", photos["car"], id="a", metadata='{"n": 1}').json()["unchanged"] is False
    before = server.status()["queues"]
    for form, metadata in (({}, {"n": 1}), ({"metadata": '{"m": 2}'}, {"m": 2}), ({"metadata": "{}"}, {})):
        added = server.add("again", photos["car"], id="a", **form).json()
        assert (added["unchanged"], added["metadata"]) == (True, metadata)
    assert server.status()["queues"] == before


def test_a_photo_is_edited_and_renamed_without_sending_it(server, photos):
    path = "/v1/collections/edits/images"
    original = server.add("edits", photos["dog"], id="a").json()["caption"]
    server.add("edits", PICTURE, id="taken")
    assert server.http.patch(f"{path}/a", json={"id": "taken"}).json()["error"]["code"] == "conflict"
    server.http.patch(f"{path}/a", json={"caption": "Rex", "id": "b/c"}).raise_for_status()
    edited = server.http.patch(f"{path}/b/c", json={"metadata": {"n": 1}}).json()
    assert (edited["caption"], edited["caption_edited"], edited["metadata"]) == ("Rex", True, {"n": 1})
    assert not server.add("edits", photos["car"], id="b/c").json()["caption_edited"]
    assert server.add("edits", photos["dog"], id="b/c").json()["caption"] == "Rex"
    restored = server.http.patch(f"{path}/b/c", json={"caption": None}).json()
    assert (restored["caption"], restored["caption_edited"]) == (original, False)


def test_a_photo_has_its_date_taken_beside_the_metadata_that_was_sent(server, photos):
    (exif := Image.Exif())[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:07:14 09:30:00"}
    pillow_heif.from_pillow(Image.open(io.BytesIO(photos["dog"]))).save(
        heic := io.BytesIO(), exif=exif.tobytes()
    )
    added = server.add("dated", heic.getvalue(), metadata='{"a": 1}').json()
    assert (added["metadata"], added["taken"]) == ({"a": 1}, "2024-07-14T09:30:00")
    assert server.add("dated", PICTURE).json()["taken"] is None
    asked = {"q": "a dog", "min_score": -1, "filter": json.dumps({"taken": {"gte": added["taken"][:4]}})}
    hits = server.http.get("/v1/collections/dated/search", params=asked).json()["results"]
    assert [(hit["id"], hit["taken"]) for hit in hits] == [(added["id"], added["taken"])]


def test_photos_are_listed_by_page(server):
    asked = {"order": "id", "limit": 2, "filter": '{"metadata.year": {"gte": 2021}}'}
    first = server.http.get(f"{PARK}/images", params=asked).json()
    last = server.http.get(f"{PARK}/images", params=asked | {"cursor": first["next_cursor"]}).json()
    assert [photo["id"] for photo in first["images"] + last["images"]] == ["car", "cat", "sunflower"]
    assert (first["count"], last["next_cursor"]) == (3, None)


def test_alt_text_is_exported_whole_in_order_of_id(server):
    listed = server.http.get(f"{PARK}/images?order=id").json()["images"]
    rows = csv.DictReader(io.StringIO(server.http.get(f"{PARK}/alt-text").content.decode("utf-8-sig")))
    assert [(row["id"], row["caption"], row["caption_edited"]) for row in rows] == [
        (photo["id"], photo["caption"], "false") for photo in listed
    ]
    lines = map(json.loads, server.http.get(f"{PARK}/alt-text?format=jsonl").content.splitlines())
    assert [line["metadata"] for line in lines] == [photo["metadata"] for photo in listed]
    assert server.http.get("/v1/collections/absent/alt-text").status_code == 404


def test_a_search_takes_a_filter_an_offset_a_photo_and_a_negative(server):
    def search(**asked):
        return ids(server.http.get(f"{PARK}/search", params=asked))

    assert search(q="a dog", filter='{"metadata.place": "Porto"}', limit=1, min_score=-1) == ["cat"]
    assert search(q="a dog", offset=1, limit=1, min_score=-1) == ["cat"]
    assert search(like="dog", limit=1) == ["cat"]
    assert search(q="a pet", limit=1, **{"not": "a dog"}) == ["cat"]
    assert search(q="a pet", limit=1, **{"not": "a cat"}) == ["dog"]
    assert set(search(q="tavira")[:2]) == {"dog", "car"}


def test_a_search_takes_weighted_terms_or_an_uploaded_picture(server, photos):
    def best(*terms, **more):
        return ids(server.http.post(f"{PARK}/search", json={"terms": terms, "limit": 1, **more}))

    assert best({"text": "a car", "weight": 3}, {"text": "a sunflower"}) == ["car"]
    assert best({"text": "a car"}, {"text": "a sunflower", "weight": 3}) == ["sunflower"]
    assert best({"id": "cat"}) == ["dog"]
    uri = "data:image/jpeg;base64," + base64.b64encode(photos["dog"]).decode()
    assert best({"image": uri}, filter={"metadata.place": "Porto"}) == ["cat"]
    uploaded = server.http.post(f"{PARK}/search?limit=1", files={"image": photos["sunflower"]}).json()[
        "results"
    ]
    assert [(hit["id"], hit["score"]) for hit in uploaded] == [("sunflower", pytest.approx(1, abs=1e-2))]
    assert uploaded[0].keys() >= {"width", "height", "confidence", "caption", "metadata"}


def test_texts_are_ranked_for_a_picture(server, photos):
    texts = ["a sports car", "a dog", "an animal"]
    reply = server.http.post("/v1/rankings", files={"image": photos["dog"]}, data={"text": texts})
    assert [(one["index"], one["text"]) for one in reply.json()["results"]] == [
        (n, texts[n]) for n in (1, 2, 0)
    ]


@pytest.mark.parametrize(
    ("request_line", "options", "status", "param"),
    [
        (f"POST {PARK}/batch", {"files": [("image", PICTURE)] * 2, "data": {"id": "a"}}, 400, "id"),
        (f"POST {PARK}/batch", {"files": [("image", PICTURE)] * 257}, 400, "image"),
        (f"GET {PARK}/images?cursor=nonsense", {}, 400, "cursor"),
        (f"GET {PARK}/images?filter=[", {}, 400, "filter"),
        (f"GET {PARK}/images?order=size", {}, 400, "order"),
        (f"PATCH {PARK}/images/car", {"json": {"captoin": "a"}}, 400, "captoin"),
        (f"PATCH {PARK}/images/car", {"json": {"caption": "\0"}}, 400, "caption"),
        (f"PATCH {PARK}/images/car", {"json": {"id": "../a"}}, 400, "id"),
        (f"PATCH {PARK}/images/car", {"json": {"metadata": {"a": "a" * 70_000}}}, 400, "metadata"),
        (f"PATCH {PARK}/images/absent", {"json": {}}, 404, "id"),
        (f"GET {PARK}/search?like=absent", {}, 404, "id"),
        (f"GET {PARK}/search?like=%00", {}, 400, "like"),
        (f"GET {PARK}/search?not=dogs", {}, 400, "q"),
        (f"POST {PARK}/search", {"json": {"terms": []}}, 400, "terms"),
        (f"POST {PARK}/search", {"json": {"terms": [{"text": "a", "id": "car"}]}}, 400, "terms[0]"),
        (
            f"POST {PARK}/search",
            {"json": {"terms": [{"id": "car"}, {"id": "car", "weight": -1}]}},
            400,
            "terms",
        ),
        (f"POST {PARK}/search", {"files": {"image": PICTURE}, "data": {"limit": "many"}}, 400, "limit"),
        ("POST /v1/rankings", {"files": {"image": PICTURE}}, 400, "text"),
    ],
    ids=lambda value: None if isinstance(value, str | int) else "",
)
def test_a_bad_request_names_the_part_at_fault(server, request_line, options, status, param):
    reply = server.http.request(*request_line.split(" ", 1), **options)
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)


def test_of_several_reviewers_who_read_the_same_photo_only_one_changes_it(server):
    path = "/v1/collections/reviewed/images/one"
    server.add("reviewed", PICTURE, id="one", metadata='{"b": 1e3, "a": "é"}').raise_for_status()
    seen = {"If-Match": server.http.get(path).headers["ETag"]}
    with ThreadPoolExecutor(6) as reviewers:
        edits = [
            reviewers.submit(server.http.patch, path, json={"caption": c}, headers=seen) for c in "abcdef"
        ]
    saved, *refused = sorted((edit.result() for edit in edits), key=lambda reply: reply.status_code)
    assert [(one.status_code, one.json()["error"]["code"]) for one in refused] == [
        (412, "precondition_failed")
    ] * 5
    assert server.http.delete(path, headers=seen).status_code == 412
    assert server.http.get(path).json() == saved.json()

    for written in ("{}", "W/{}", '"other", {}', "*"):
        tag = saved.headers["ETag"]
        assert tag == server.http.get(path).headers["ETag"]
        change = {"metadata": {"z": written, "a": 1.0}}
        saved = server.http.patch(path, json=change, headers={"If-Match": written.format(tag)})
        assert saved.raise_for_status().headers["ETag"] != tag
    assert server.http.delete(path, headers={"If-Match": ""}).status_code == 412
    server.http.delete(path, headers={"If-Match": saved.headers["ETag"]}).raise_for_status()
