"""`scenewise serve FOLDER` follows the folder, and whatever happens to its collection."""

import io
import os
import shutil
import time
from urllib.parse import quote

import pytest
from PIL import Image

from scenewise.cli import main
from scenewise.domain.files import file_id

PHOTOS = "/v1/collections/photos"


class Served:
    def __init__(self, server, root):
        self.server, self.http, self.root = server, server.http, root

    def write(self, name, data):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(data)

    def path(self, kind, name):
        return f"{PHOTOS}/{kind}/{quote(file_id(str(self.root / name)))}"

    def photo(self, name):
        reply = self.http.get(self.path("images", name))
        return reply.json() if reply.is_success else {}

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, (self.server.status()["folder"], self.server.log)
            time.sleep(0.05)

    def shows(self, name, **fields):
        self.until(lambda: (photo := self.photo(name)) and photo.items() >= fields.items())

    def reports(self, **fields):
        self.until(lambda: self.server.status()["folder"].items() >= fields.items())

    def say(self, name, caption):
        self.shows(name)
        self.http.patch(self.path("images", name), json={"caption": caption}).raise_for_status()

    def run(self, *arguments):
        main([*map(str, arguments), "--url", self.server.url])


@pytest.fixture(scope="module")
def module_served(start_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("served") / "Pictures"
    root.mkdir()
    server = start_server(
        root, threads="", exclude=f"private{os.pathsep}*.gif", allowed_origins="HTTPS://Shop.example:443/"
    )
    return Served(server.wait_for(), root)


@pytest.fixture
def served(module_served, photos):
    """The folder holds one photo, in a new collection."""
    for path in module_served.root.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    module_served.reports(total=0, up_to_date=True)
    module_served.http.delete(PHOTOS)
    module_served.write("dog.jpg", photos["dog"])
    module_served.shows("dog.jpg")
    yield module_served
    assert "Traceback" not in module_served.server.log


def test_a_deleted_file_leaves_and_a_folder_that_is_away_is_missing(served, photos, tmp_path):
    served.write("alone/cat.jpg", photos["cat"])
    served.write("share/car.jpg", photos["car"])
    served.say("alone/cat.jpg", "Miso")
    served.say("share/car.jpg", "Herbie")
    (served.root / "alone/cat.jpg").unlink()
    (served.root / "share").rename(tmp_path / "away")
    (served.root / "share").mkdir()
    served.until(lambda: not served.photo("alone/cat.jpg"))
    served.reports(indexed=1, total=1, missing=1, up_to_date=True, notified=True, error=None)
    hits = {hit["id"].rpartition("/")[2]: hit["missing"] for hit in served.server.search("photos", "a cat")}
    assert hits == {"dog.jpg": False, "car.jpg": True}
    assert served.http.get(served.path("originals", "share/car.jpg")).status_code == 404

    (tmp_path / "away").rename(served.root / "share")
    served.write("cat again.jpg", photos["cat"])
    served.shows("share/car.jpg", caption="Herbie", missing=False)
    served.shows("cat again.jpg", caption="Miso")


def test_the_photos_of_a_root_that_is_away_stay(served, tmp_path):
    served.root.rename(tmp_path / "away")
    served.shows("dog.jpg", missing=True)
    (tmp_path / "away").rename(served.root)
    served.shows("dog.jpg", missing=False)


def test_the_index_catches_up_with_changes_to_the_collection(served, photos):
    served.http.delete(PHOTOS).raise_for_status()
    served.say("dog.jpg", "Rex")
    served.run("forget", served.root)
    served.shows("dog.jpg", caption="Rex")
    served.write("late.jpg", photos["cat"][:500])
    served.reports(indexed=1, total=1, unreadable=1)
    served.write("late.jpg", photos["cat"])
    served.reports(indexed=2, total=2, unreadable=0)


def test_a_deleted_photo_stays_out_until_it_is_admitted(served, photos, capsys):
    served.http.delete(served.path("images", "dog.jpg")).raise_for_status()
    assert served.http.get(served.path("originals", "dog.jpg")).status_code == 404
    for name in ("private/cat.jpg", "cat.gif", "film.mov", "owl.jpg"):
        served.write(name, photos["owl"])
    served.reports(indexed=1, total=1, excluded=1, skipped={"video": 1}, up_to_date=True)
    served.run("admit")
    assert capsys.readouterr().out == f"{served.root / 'dog.jpg'}\n" and not served.photo("dog.jpg")
    served.run("admit", served.root / "dog.jpg")
    served.shows("dog.jpg")


def test_a_name_that_is_not_utf_8_is_indexed_and_the_watcher_goes_on(served, photos):
    served.write(name := os.fsdecode(b"\xe9t\xe9/caf\xe9\n.jpg"), photos["cat"])
    served.shows(name)
    assert served.http.get(served.path("originals", name)).content == photos["cat"]
    served.write("owl.jpg", photos["owl"])
    served.reports(indexed=3, notified=True)


def test_an_original_is_served_only_if_it_is_what_was_indexed_and_lies_under_the_root(
    served, photos, tmp_path
):
    (tmp_path / "notes.txt").write_text("private")
    (tmp_path / "cat.jpg").write_bytes(photos["cat"])
    links = {"text.jpg": tmp_path / "notes.txt", "outside.jpg": tmp_path / "cat.jpg", "inside.jpg": "dog.jpg"}
    for name, target in links.items():
        (served.root / name).symlink_to(target)
    served.reports(indexed=3, unreadable=1)
    assert [served.http.get(served.path("originals", name)).status_code for name in links] == [404, 404, 200]
    headers = served.http.get(served.path("originals", "dog.jpg")).headers
    assert "sandbox" in headers["Content-Security-Policy"] and '"dog.jpg"' in headers["Content-Disposition"]
    served.write("dog.jpg", b"no picture any more")
    assert "has changed" in served.http.get(served.path("originals", "dog.jpg")).json()["error"]["message"]
    served.server.add("photos", photos["owl"], id="sent.jpg")
    assert "only its preview" in served.http.get(f"{PHOTOS}/originals/sent.jpg").json()["error"]["message"]


def test_what_could_not_be_indexed_is_listed_with_the_cause(served):
    served.write(os.fsdecode(b"trip/caf\xe9.jpg"), b"%PDF-1.7")
    served.write("clip.mp4", b"video")
    served.reports(unreadable=1, skipped={"video": 1})
    listed = served.http.get(f"{PHOTOS}/unreadable").json()
    ((path, cause),) = (one.values() for one in listed["files"])
    assert (path, "PDF" in cause, listed["skipped"]) == ("trip/caf\ufffdE9.jpg", True, {"video": 1})


def test_an_upload_of_a_file_of_the_folder_is_known_even_before_its_turn(served, unseen):
    for number, photo in enumerate(files := unseen(12)):
        served.write(f"many/{number:02}.jpg", photo)
    served.reports(total=13)
    for number in (0, 11):
        known = served.server.add("photos", files[number], id="sent.jpg", only_new="true").json()
        assert known["unchanged"] and known["id"].endswith(f"many/{number:02}.jpg")
    served.reports(indexed=13, up_to_date=True)
    assert served.http.get(PHOTOS).json()["count"] == 13


def test_duplicates_are_listed_by_the_command(served, photos, capsys):
    image = Image.open(io.BytesIO(photos["dog"]))
    image.crop((20, 10, image.width - 30, image.height)).save(served.root / "cropped.jpg")
    image.reduce(2).save(served.root / "small.png")
    served.write("same.jpg", photos["dog"])
    served.write("cat.jpg", photos["cat"])
    served.reports(indexed=5)
    served.say("small.png", "Mine.")
    served.run("duplicates")
    lines = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert {os.path.relpath(path, served.root): notes for notes, _, path in lines} == {
        "dog.jpg": "original",
        "same.jpg": "identical",
        "small.png": "copy,reviewed",
        "cropped.jpg": "cropped",
    }


def test_with_no_key_only_the_pages_of_an_allowed_site_are_answered(module_served):
    def ask(origin, **more):
        reply = module_served.http.get(
            "/v1/key", headers={"Origin": origin, "Sec-Fetch-Site": "cross-site", **more}
        )
        return reply.status_code, reply.headers.get("Access-Control-Allow-Origin")

    assert ask("https://shop.example") == (200, "https://shop.example")
    assert ask("http://shop.example") == ask("https://shop.example.org") == ask("null") == (403, None)
    assert ask("https://shop.example", Host="shop.example")[0] == 403
