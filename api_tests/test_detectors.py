"""Changing the detector under a collection."""

import io
import subprocess
import sys

from PIL import Image


def test_another_detector_is_refused_until_the_collection_is_reindexed(launch, photos, tmp_path):
    first = launch().wait_for()
    for label in ("bird", "car"):
        first.add("c", photos[label], id=label).raise_for_status()
    first.stop()

    server = launch(detector="detr").wait_for()
    for reply in (server.http.get("/v1/collections/c/search?q=a+car"), server.add("c", photos["cat"])):
        assert reply.status_code == 409 and "scenewise reindex" in reply.json()["error"]["message"]
    before = server.http.get("/v1/collections/c/images/bird").json()["objects"]

    reindex = ["reindex", "--data-dir", tmp_path / "data", "--detector", "detr"]
    subprocess.run([sys.executable, "-m", "scenewise", *reindex], check=True)
    assert server.search("c", "a car")[0]["id"] == "car"
    after = server.http.get("/v1/collections/c/images/bird").json()["objects"]
    assert after != before and after[0]["category"] == "bird"

    Image.open(io.BytesIO(photos["cat"])).resize((1200, 900)).save(large := io.BytesIO(), "JPEG")
    server.add("c", large.getvalue(), id="cat").raise_for_status()
    assert Image.open(io.BytesIO(server.http.get("/v1/collections/c/previews/cat").content)).size == (
        448,
        336,
    )
