import base64
import io
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from PIL import Image


def data_uri(photo):
    return "data:image/jpeg;base64," + base64.b64encode(photo).decode()


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


def embed(client, inputs, **options):
    reply = client.embeddings.create(model="scenewise", input=inputs, **options)
    assert [item.index for item in reply.data] == list(range(len(reply.data)))
    return np.array([item.embedding for item in reply.data])


def test_captions_name_what_the_photos_show(server, photos):
    finer = {"bird": "parrot", "book": "lavender", "cup": "espresso", "dog": "retriever"}
    finer |= {"man": "photographer", "woman": "astronaut"}
    for label in ("ball", "bird", "book", "car", "cat", "cup", "dog", "man", "woman"):
        reply = server.caption(photos[label]).raise_for_status().json()
        assert 0 < reply["confidence"] <= 1
        assert re.search(rf"\b({label}|{finer.get(label, label)})s?\b", reply["caption"], re.IGNORECASE), (
            reply
        )


def test_scenes_find_the_main_object_inside_the_picture(server, photos, photo_labels):
    found = []
    for name, photo in photos.items():
        scene = server.http.post("/v1/scenes", files={"image": photo}).raise_for_status().json()
        width, height = Image.open(io.BytesIO(photo)).size
        for x1, y1, x2, y2 in (item["box"] for item in scene["objects"]):
            assert 0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height
        for relation in scene["relations"]:
            assert {relation["subject"], relation["object"]} <= set(range(len(scene["objects"])))
        assert scene["caption"] == server.caption(photo).json()["caption"]
        if shown := {thing["name"] for thing in photo_labels[name]["objects"]}:
            found.append(any(item["category"] in shown for item in scene["objects"][:3]))
    assert np.mean(found) > 2 / 3


def test_boxes_are_in_the_pixels_of_the_upright_original(server, photos):
    large = Image.open(io.BytesIO(photos["dog"])).resize((1800, 1200))
    exif = Image.Exif()
    exif[0x0112] = 6
    on_its_side = io.BytesIO()
    large.transpose(Image.Transpose.ROTATE_90).save(on_its_side, "JPEG", exif=exif, quality=95)
    small, turned = (
        next(
            one
            for one in server.http.post("/v1/scenes", files={"image": photo}).json()["objects"]
            if one["category"] == "dog"
        )
        for photo in (photos["dog"], on_its_side.getvalue())
    )
    expected = np.divide(small["box"], Image.open(io.BytesIO(photos["dog"])).size * 2)
    assert np.divide(turned["box"], large.size * 2) == pytest.approx(expected, abs=0.08)


def test_a_picture_may_be_a_raw_body_or_a_part_with_no_filename(server, photos):
    photo = photos["cat"]
    raw = server.http.post("/v1/captions", content=photo, headers={"Content-Type": "image/png"})
    nameless = server.http.post("/v1/captions", files={"image": (None, photo)})
    assert raw.raise_for_status().json() == nameless.json() == server.caption(photo).json()


def test_a_repeated_photo_is_answered_alike_without_decoding_or_a_model(server, unseen):
    [photo] = unseen(1)
    first = server.http.post("/v1/scenes", files={"image": photo}).json()
    before = server.status()
    assert server.http.post("/v1/scenes", files={"image": photo}).json() == first
    assert server.status() == before | {"cache_hits": before["cache_hits"] + 1}


def test_concurrent_requests_share_batches_and_a_bad_one_fails_alone(server, client, unseen):
    good = unseen(10)
    before = server.status()["queues"]["pictures"]
    with ThreadPoolExecutor(11) as clients:
        replies = list(clients.map(server.caption, [*good[:5], good[0][:900], *good[5:]]))
    after = server.status()["queues"]["pictures"]
    assert [reply.status_code for reply in replies] == [200] * 5 + [400] + [200] * 5
    assert after["inputs"] - before["inputs"] == 10
    assert after["batches"] - before["batches"] < 10


def test_batch_mates_do_not_change_a_vector(client, unseen):
    batch = unseen(7)
    together = embed(client, [data_uri(photo) for photo in batch])[-1]
    same_pixels = io.BytesIO()
    Image.open(io.BytesIO(batch[-1])).save(same_pixels, "PNG")
    assert embed(client, data_uri(same_pixels.getvalue()))[0] @ together >= 0.9999


def test_the_openai_client_gets_unit_vectors_in_one_space(client, photos):
    inputs = ["a cat", data_uri(photos["cat"]), "a car", data_uri(photos["car"])]
    vectors = embed(client, inputs)  # The client asks for base64 by default.
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert (vectors[::2] @ vectors[1::2].T).argmax(axis=1).tolist() == [0, 1]
    assert np.array_equal(embed(client, inputs, encoding_format="float"), vectors)
    packed = embed(client, "a cat", encoding_format="base64")[0]
    assert np.array_equal(np.frombuffer(base64.b64decode(packed), "<f4"), vectors[0])


def test_the_openai_client_lists_the_model_and_is_told_of_no_other(client):
    assert (
        [model.id for model in client.models.list()]
        == [client.models.retrieve("scenewise").id]
        == ["scenewise"]
    )
    with pytest.raises(openai.NotFoundError, match="scenewise"):
        client.embeddings.create(model="text-embedding-3-small", input="a cat")


def test_openapi_types_every_reply_and_error(server):
    document = server.http.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            replies = operation["responses"]
            success = "204" if path == "/v1/cookie" else "200"
            assert set(replies) - {"412"} == {success, "4XX", "5XX"}, path
            for status in replies.keys() - (
                {success} if re.search("previews|originals|alt-text|cookie", path) else set()
            ):
                assert "$ref" in replies[status]["content"]["application/json"]["schema"], (path, status)
    form = document["paths"]["/v1/collections/{name}/images"]["post"]["requestBody"]["content"][
        "multipart/form-data"
    ]
    assert list(form["schema"]["properties"]) == [
        "image",
        "id",
        "metadata",
        "caption",
        "taken",
        "sidecar",
        "only_new",
    ]
