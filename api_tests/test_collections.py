import base64
import hashlib
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

SUBJECTS = ("ball", "bird", "book", "car", "cat", "cup", "dog", "sunflower")
SEGMENTS = st.text(
    st.characters(min_codepoint=32, codec="utf-8", exclude_characters="/"), min_size=1, max_size=8
)
IDS = st.lists(SEGMENTS.filter(lambda segment: segment not in (".", "..")), min_size=1, max_size=3).map(
    "/".join
)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
METADATA = st.dictionaries(st.text(), st.recursive(SCALARS, st.lists, max_leaves=4), max_size=3)


@pytest.fixture(scope="module")
def album(server, photos):
    for label in SUBJECTS:
        assert server.add("album", photos[label], id=label).json()["id"] == label
    return "album"


def test_each_photo_is_found_by_what_it_shows(server, album):
    for label in SUBJECTS:
        hits = server.search(album, f"a photo of a {label}", limit=3)
        assert hits[0]["id"] == label
        assert hits[0]["score"] >= hits[1]["score"] >= hits[2]["score"] and len(hits) == 3


@pytest.mark.parametrize(
    ("query", "found"),
    [("dog", ["dog"]), ("a yellow flower", ["sunflower"]), ("a man surfing a wave", [])],
)
def test_by_default_only_what_matches_is_returned(server, album, query, found):
    hits = server.http.get(f"/v1/collections/{album}/search", params={"q": query}).json()["results"]
    assert [hit["id"] for hit in hits][:1] == found
    assert len(hits) < len(server.search(album, query))


@pytest.mark.parametrize(
    "query", ["A BIRD", "un oiseau", "鹦鹉", "a pretty bird! " * 270], ids=lambda q: q[:14]
)
def test_a_query_may_have_any_case_script_or_length(server, album, query):
    assert server.search(album, query)[0]["id"] == "bird"


def test_a_score_is_the_cosine_of_the_embeddings(server, photos, album):
    inputs = ["a sunflower", "data:image/jpeg;base64," + base64.b64encode(photos["sunflower"]).decode()]
    text, picture = server.http.post("/v1/embeddings", json={"model": "scenewise", "input": inputs}).json()[
        "data"
    ]
    assert server.search(album, "a sunflower")[0]["score"] == pytest.approx(
        np.dot(text["embedding"], picture["embedding"]), abs=1e-3
    )


@settings(max_examples=15)
@given(IDS, METADATA)
@example("旅行/2024 été/50% #1?.jpg", {"album": "里斯本"})
@example("search/a%2Fb", {})
def test_any_id_and_metadata_come_back_until_deleted(server, photos, photo_id, metadata):
    added = (
        server.add("ids", photos["cat"], id=photo_id, metadata=json.dumps(metadata)).raise_for_status().json()
    )
    assert added.pop("unchanged") is False
    assert (added["id"], added["metadata"]) == (photo_id, metadata)
    path = f"/v1/collections/ids/images/{quote(photo_id)}"
    assert server.http.get(path).json() == added
    assert server.http.delete(path + "%0A").status_code == 404
    assert server.http.delete(path).json() == added
    assert server.http.get(path).status_code == server.http.delete(path).status_code == 404
    assert server.http.get(path.replace("/images/", "/previews/", 1)).status_code == 404
    assert server.search("ids", "a cat") == []


def test_a_stored_photo_holds_its_scene(server, photos, album):
    scene = server.http.post("/v1/scenes", files={"image": photos["car"]}).json()
    stored = server.http.get(f"/v1/collections/{album}/images/car").json()
    assert all(stored[field] == scene[field] for field in ("caption", "confidence", "objects", "relations"))


def test_the_same_id_replaces_and_the_same_file_without_an_id_is_stored_once(server, photos):
    server.add("swap", photos["cat"], id="pet", metadata='{"old": true}')
    server.add("swap", photos["dog"], id="pet")
    server.add("swap", photos["cat"])
    server.add("swap", photos["cat"])
    cat = hashlib.sha256(photos["cat"]).hexdigest()
    assert [hit["id"] for hit in server.search("swap", "a cat")] == [cat, "pet"]
    assert [(hit["id"], hit["metadata"]) for hit in server.search("swap", "a dog", 1)] == [
        ("pet", {"old": True})
    ]


def test_a_preview_is_upright_small_and_without_exif(server, photos):
    upright = Image.open(io.BytesIO(photos["cup"])).resize((1800, 1200))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(file := io.BytesIO(), "JPEG", exif=exif)
    body = file.getvalue()
    added = server.http.post(
        "/v1/collections/raw/images?id=a/b", content=body, headers={"Content-Type": "image/jpeg"}
    )
    assert (added.json()["width"], added.json()["height"]) == (1800, 1200)
    preview = Image.open(io.BytesIO(server.http.get("/v1/collections/raw/previews/a/b").content))
    assert (preview.format, preview.size, dict(preview.getexif())) == ("JPEG", (448, 299), {})
    assert np.abs(np.subtract(preview.resize((32, 32)), upright.resize((32, 32)), dtype=float)).mean() < 1.5


def test_collections_are_listed_and_deleted(server, photos):
    def listed():
        return {
            item["name"]: item["count"] for item in server.http.get("/v1/collections").json()["collections"]
        }

    server.add("brief", photos["cat"])
    server.add("brief", photos["car"])
    assert listed()["brief"] == 2
    assert server.http.delete("/v1/collections/brief").json()["count"] == 2
    assert "brief" not in listed()


def test_a_caption_and_a_search_overtake_a_waiting_import(server, album, unseen):
    single, *bulk = unseen(25)
    with ThreadPoolExecutor(len(bulk)) as clients:
        adds = [clients.submit(server.add, "import", photo) for photo in bulk]
        while server.status()["queues"]["pictures"]["waiting"] < 8:
            assert not all(add.done() for add in adds)
            time.sleep(0.01)
        assert server.search(album, "a golden retriever")[0]["id"] == "dog"
        server.caption(single).raise_for_status()
        assert not all(add.done() for add in adds)
    assert {hit["id"] for hit in server.search("import", "a photo", 100)} == {
        add.result().json()["id"] for add in adds
    }
