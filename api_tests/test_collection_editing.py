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
JSON = {"Content-Type": "application/json"}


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
        (f"PATCH {PARK}/images/car", {"json": {"metadata": {}, "merge_metadata": {}}}, 400, "merge_metadata"),
        (f"POST {PARK}/images?only_new=perhaps", {"content": PICTURE}, 400, "only_new"),
        (f"POST {PARK}/delete", {"json": {}}, 400, "filter"),
        (f"POST {PARK}/delete", {"json": {"filter": {}}}, 400, "filter"),
        (f"POST {PARK}/delete", {"json": {"ids": ["car"], "filter": {}}}, 400, "filter"),
        (f"POST {PARK}/delete", {"json": {"filter": {"metadata.misspelt": {"ne": 1}}}}, 400, "filter"),
        (f"POST {PARK}/delete", {"json": {"ids": ["car"], "expected_count": 2}}, 412, "expected_count"),
        (f"POST {PARK}/delete?dry_run=true", {"json": {"ids": ["car"]}}, 400, "dry_run"),
        (
            f"POST {PARK}/delete",
            {"content": rb'{"filter": {"title": "\ud800"}}', "headers": JSON},
            400,
            "filter",
        ),
        ("GET /v1/models/gpt-4", {}, 404, "model"),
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


def test_an_edit_of_a_caption_that_has_changed_is_refused_with_the_newer_one(server):
    path, seen = (
        "/v1/collections/windows/images/one",
        server.add("windows", PICTURE, id="one").json()["caption"],
    )

    def save(caption, expected):
        return server.http.patch(path, json={"caption": caption, "expected_caption": expected})

    server.http.patch(path, json={"metadata": {"other": "change"}}).raise_for_status()
    saved = save("Mine.", seen).raise_for_status().json()
    for approval_or_restore in (seen, None):
        refused = save(approval_or_restore, seen)
        assert (refused.status_code, refused.json()["error"]["param"]) == (412, "expected_caption")
        assert refused.json()["photo"] == saved == server.http.get(path).json()
    assert save("Mine.", seen).json() == saved  # A request may be repeated when its reply was lost.
    assert save(None, "Mine.").json()["caption"] == seen


def test_an_empty_caption_marks_a_picture_as_decorative_and_is_kept_as_any_other(server, photos):
    collection = "/v1/collections/decorative"
    server.add("decorative", PICTURE, id="rule")
    assert server.http.patch(f"{collection}/images/rule", json={"caption": " "}).status_code == 400
    marked = server.http.patch(f"{collection}/images/rule", json={"caption": ""}).json()
    assert (marked["caption"], marked["caption_edited"]) == ("", True)
    (row,) = csv.DictReader(
        io.StringIO(server.http.get(f"{collection}/alt-text").content.decode("utf-8-sig"))
    )
    assert (row["caption"], row["caption_edited"]) == ("", "true")
    assert server.add("decorative", photos["dog"], id="rule").json()["caption"]
    assert [one["caption"] for one in server.http.get(f"{collection}/set-aside").json()["set_aside"]] == [""]
    assert server.add("decorative", PICTURE, id="rule").json()["caption"] == ""


def test_metadata_is_merged_by_key(server):
    path = "/v1/collections/merged/images/one"
    server.add("merged", PICTURE, id="one", metadata='{"a": 1, "b": {"c": 2, "d": 3}, "e": [4], "f": null}')
    patch = {"a": None, "b": {"c": None, "x": 5}, "e": {"y": None}}
    merged = server.http.patch(path, json={"merge_metadata": patch}).json()["metadata"]
    assert merged == {"b": {"d": 3, "x": 5}, "e": {}, "f": None}
    statuses = [
        server.http.patch(path, json={"merge_metadata": {key: "a" * 40_000}}).status_code for key in "gh"
    ]
    assert statuses == [200, 400]


def test_an_add_of_only_new_files_never_doubles_or_replaces_a_photo(server):
    one, two, three = (PICTURE[:-1] + bytes([shade]) for shade in range(3))
    server.add("once", one, id="trip/a.jpg", caption="Mine.").raise_for_status()
    ids_sent = ["a.jpg", "trip/a.jpg", "copy.jpg", "trip/a.jpg"]
    reply = batch(server, "once", [one, two, two, three], id=ids_sent, only_new=["true"] * 4)
    known, *others = reply.json()["results"]
    assert (known["id"], known["caption"], known["unchanged"]) == ("trip/a.jpg", "Mine.", True)
    assert others[0]["id"] == others[1]["id"] and others[0]["unchanged"] != others[1]["unchanged"]
    assert "trip/a (2).jpg" in {photo["id"] for photo in others}
    assert server.http.get("/v1/collections/once").json()["count"] == 3


def test_a_preview_is_kept_for_good_only_under_its_pictures_hash(server):
    path = "/v1/collections/cached/previews/one"
    old_hash = server.add("cached", PICTURE, id="one").json()["content_hash"]
    lasting, plain = server.http.get(path, params={"v": old_hash[:12]}), server.http.get(path)
    assert lasting.headers["Cache-Control"] == "private, max-age=31536000, immutable"
    assert plain.headers["Cache-Control"] == "private, no-cache"
    held = {"If-None-Match": plain.headers["ETag"]}
    assert server.http.get(path, headers=held).status_code == 304
    server.add("cached", PICTURE[:-1] + b"\0", id="one")
    replaced = server.http.get(path, params={"v": old_hash}, headers=held)
    assert (replaced.status_code, replaced.headers["Cache-Control"]) == (200, "private, no-cache")


def test_photos_are_counted_by_date_and_deleted_by_ids_or_filter(server):
    path, dates = "/v1/collections/dates", ["2019-07-14", "2019-07", "2019-01-01", "2021", ""]
    batch(server, "dates", [PICTURE] * 5, id=list("abcde"), taken=dates).raise_for_status()
    months = [{"month": "2019-07", "count": 2}, {"month": "2019-01", "count": 1}]
    counted = server.http.get(f"{path}/dates").json()
    assert (counted["years"][1:], counted["undated"]) == ([{"year": "2019", "count": 3, "months": months}], 1)
    by_filter = server.http.post(f"{path}/delete", json={"filter": {"taken": "2019-07"}}).json()
    assert by_filter == {"matched": 2, "edited": 0, "files": 0, "deleted": 2}
    assert server.http.post(f"{path}/delete", json={"ids": ["a", "c", "c"]}).json()["deleted"] == 1
    assert {photo["id"] for photo in server.http.get(f"{path}/images").json()["images"]} == {"d", "e"}
