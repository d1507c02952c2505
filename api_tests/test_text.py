"""Text in pictures, through a real server and the commands."""

import json
import subprocess
import sys
import time

from benchmarks.text_pictures import banner, notice, saved
from PIL import ExifTags, Image

QUOTE = ' that reads "Summer sale, 50% off until 31 August".'


def when_read(server, collection, photo_id):
    deadline = time.monotonic() + 120
    while any(one["collection"] == collection for one in server.status()["background"]):
        assert time.monotonic() < deadline, server.log
        time.sleep(0.05)
    return server.http.get(f"/v1/collections/{collection}/images/{photo_id}").json()


def test_a_banners_caption_quotes_it_and_its_scene_has_its_text(server, photos):
    def scene(picture, **options):
        return server.http.post("/v1/scenes", files={"image": picture}, params=options).json()

    picture = saved(banner())
    described = scene(picture, attention=True)
    assert described["text"] == "Summer sale\n50% off until 31 August"
    assert described["caption"].endswith(QUOTE)
    assert len(described["attention"]) == len(described["caption"].split())
    assert server.caption(picture).json()["caption"] == described["caption"]
    assert scene(picture, max_words=8)["caption"].endswith(' that reads "Summer sale".')

    before = server.status()["queues"]["reading"]["inputs"]
    assert scene(photos["cat"])["text"] == ""
    assert server.status()["queues"]["reading"]["inputs"] == before


def test_an_upload_is_read_in_detail_after_the_add_and_found(server, photos):
    upload = saved(notice("Vehicles will be clamped after midnight"))
    for name in ("car", "cat"):
        server.add("text", photos[name], id=name)
    added = server.add("text", upload, id="one").json()
    assert (added["text"], added["text_state"]) == ("", "queued")
    photo = when_read(server, "text", "one")
    assert photo["text"] == "Parking notice\nVehicles will be clamped after midnight"
    assert '"Parking notice"' in photo["caption"] and photo["text_state"] == "done"
    first = server.search("text", "clamped after midnight")[0]
    assert (first["id"], first["text"]) == ("one", photo["text"])


def test_a_phrase_that_looks_like_a_date_or_a_negation_finds_its_picture(server, photos):
    server.add("phrases", photos["ball"], id="ball", taken="2020-05-01")
    for name, headline in (("sale", "Summer sale"), ("rule", "No ball games")):
        server.add("phrases", saved(banner(headline)), id=name)
    when_read(server, "phrases", "sale")
    for query, first in (("sale 50% off until 31 August", "sale"), ("no ball games", "rule")):
        found = server.http.get("/v1/collections/phrases/search", params={"q": query}).json()
        assert found["results"][0]["id"] == first


def test_reading_shows_in_the_status_and_survives_a_kill_with_none_of_the_files_metadata(launch, tmp_path):
    server = launch().wait_for()
    (exif := Image.Exif())[ExifTags.Base.HostComputer] = "a private remark"
    server.add("c", saved(notice("Permits are checked every Tuesday"), "JPEG", exif=exif), id="one")
    (work,) = [one for one in server.status()["background"] if one["work"] == "text"]
    server.stop()
    assert (work["remaining"], work["running"]) == (1, True)
    assert not any(b"a private remark" in path.read_bytes() for path in tmp_path.glob("data/scenewise.db*"))
    assert "checked every Tuesday" in when_read(launch().wait_for(), "c", "one")["text"]


def test_index_reads_the_originals_before_it_exits(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "scenewise", *arguments, "--data-dir", tmp_path / "data"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    (folder := tmp_path / "pictures").mkdir()
    notice("Bicycles may be left in the basement").save(folder / "a.png")
    run("index", folder)
    run("export", tmp_path / "export")
    (photo,) = [line["photo"] for line in map(json.loads, (tmp_path / "export").open()) if "photo" in line]
    assert "left in the basement" in photo["text"] and photo["text_state"] == "done"
