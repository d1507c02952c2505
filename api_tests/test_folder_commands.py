"""`scenewise index`, `search`, `caption` and `serve FOLDER`, on folders as people keep them."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from PIL import ExifTags, Image

DOG, CAR, CAT = "Été 2024/chien 小狗.jpg", "city/IMG_1.JPG", "home/IMG_1.JPG"


def scenewise(*arguments, **options):
    command = [sys.executable, "-m", "scenewise", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def heed_ctrl_c():
    """A test run in the background passes on that SIGINT is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def save(photo, path, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:07:14 09:30:00"
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(io.BytesIO(photo)).convert("RGB").save(path, "JPEG", exif=exif)


@pytest.fixture
def folder(tmp_path, photos):
    root = tmp_path / "My Photos"
    for label, name in (("dog", DOG), ("car", CAR), ("cat", CAT)):
        save(photos[label], root / name)
    for name in (".trash/a.jpg", "city/@eaDir/a.jpg", "city/._IMG_1.JPG", "notes.txt"):
        save(photos["sunflower"], root / name)
    return root


@pytest.fixture
def remote(server, request):
    """Runs a command against the server, in a collection of the test's own."""

    def run(*arguments):
        return scenewise(*arguments, "--url", server.url, "--collection", request.node.name)

    run.collection = request.node.name
    run.photo = lambda path: f"/v1/collections/{request.node.name}/images{path.as_posix()}"
    return run


def test_a_folder_is_indexed_and_searched_with_no_server(folder, tmp_path):
    (folder / "city/page.jpg").write_text("<!DOCTYPE html><html>404</html>")
    (folder / os.fsdecode(b"caf\xe9.jpg")).write_bytes((folder / CAT).read_bytes())
    data = ("--data-dir", tmp_path / "data")

    indexed = scenewise("index", folder, *data)
    assert (indexed.returncode, indexed.stdout) == (0, "4 added, 1 unreadable\n"), indexed.stderr
    assert "page.jpg: The file is an HTML page" in indexed.stderr
    assert scenewise("search", "a", "dog", "--limit", 1, *data).stdout == f"{folder / DOG}\n"
    assert (
        os.fsdecode(b"/caf\xe9.jpg\n") in scenewise("search", "cat", *data, errors="surrogateescape").stdout
    )


def test_a_data_folder_in_a_flag_wins_over_a_server_in_a_variable(folder, remote, server, tmp_path):
    remote("index", folder)
    search = ["search", "xqzvkj", "--min-score", -1, "--collection", remote.collection]
    with_url = {"env": os.environ | {"SCENEWISE_URL": server.url}}
    assert len(scenewise(*search, **with_url).stdout.splitlines()) == 3
    assert "There is no collection" in scenewise(*search, "--data-dir", tmp_path, **with_url).stderr
    both = scenewise(*search, "--data-dir", tmp_path, "--url", server.url)
    assert len(both.stdout.splitlines()) == 3 and "--data-dir is ignored" in both.stderr


def test_a_second_run_follows_moves_and_keeps_what_people_wrote(folder, remote, server, photos):
    assert remote("index", folder).stdout == "3 added\n"
    edit = {
        "caption": "Our cat Miso.",
        "metadata": server.http.get(remote.photo(folder / CAT)).json()["metadata"],
    }
    edit["metadata"]["stars"] = 5
    server.http.patch(remote.photo(folder / CAT), json=edit).raise_for_status()
    before = server.status()["queues"]["decoding"]["inputs"]

    moved = (folder / CAT).rename(folder / "miso.jpg")
    (folder / CAR).unlink()
    assert remote("index", folder).stdout == "1 moved, 1 unchanged, 1 vanished (--prune removes them)\n"
    assert server.status()["queues"]["decoding"]["inputs"] == before
    hit = json.loads(remote("search", "a cat", "--json", "--limit", 1).stdout)
    assert (hit["path"], hit["caption"]) == (str(moved), "Our cat Miso.")
    assert (hit["metadata"]["stars"], hit["taken"]) == (5, "2024-07-14T09:30:00")
    assert server.http.get(remote.photo(folder / CAR)).status_code == 200

    save(photos["sunflower"], folder / DOG)
    assert (
        remote("index", folder, "--prune").stdout
        == f"Removed {folder / CAR}\n1 updated, 1 unchanged, 1 removed\n"
    )
    assert server.http.get(remote.photo(folder / CAR)).status_code == 404
    assert remote("search", "sunflower", "--limit", 1, "-0").stdout == f"{folder / DOG}\0"


def test_a_dry_run_changes_nothing_and_pruned_words_can_be_listed_restored_and_erased(folder, remote, server):
    remote("index", folder)
    for name, text in ((CAR, "Herbie"), (CAT, "Miso\n\x1b[2J")):
        server.http.patch(remote.photo(folder / name), json={"caption": text}).raise_for_status()
        (folder / name).unlink()
    (folder / "film.mp4").touch()
    listing = "".join(f"Would remove {folder / name}\n" for name in (CAR, CAT))
    dry = remote("index", folder, "--prune", "--dry-run")
    assert dry.stdout == listing + "2 to remove, 1 unchanged, 1 video skipped\n"
    assert server.http.get(remote.photo(folder / CAR)).json()["missing"] is False

    assert "set aside: 2" in remote("index", folder, "--prune").stderr
    cat, car = (line.split("\t") for line in remote("aside").stdout.splitlines())
    assert (cat[3], car[2:]) == ('"Miso\\n\\u001b[2J"', [str(folder / CAR)[1:], '"Herbie"'])
    aside = f"/v1/collections/{remote.collection}/set-aside"
    assert server.http.get(f"{aside}/previews/{car[0]}").headers["content-type"] == "image/jpeg"
    remote("aside", "--restore", car[0], "--to", folder / DOG)
    assert server.http.get(remote.photo(folder / DOG)).json()["caption"] == "Herbie"
    remote("aside", "--erase", cat[0])
    assert server.http.get(aside).json() == {"set_aside": [], "next_cursor": None, "count": 0}


def test_a_named_pipe_is_listed_as_unreadable_and_not_waited_for(folder, remote):
    os.mkfifo(folder / "pipe.jpg")
    run = remote("index", folder)
    assert run.stdout == "3 added, 1 unreadable\n" and "pipe.jpg: It is not a regular file." in run.stderr


def test_pruning_spares_other_folders_and_an_unmounted_one(folder, remote, server):
    remote("index", folder)
    (folder / CAR).unlink()
    assert remote("index", folder / "home", "--prune").stdout == "1 unchanged\n"
    assert "no pictures" in remote("index", folder / "city", "--prune").stderr
    assert server.http.get(remote.photo(folder / CAR)).status_code == 200


def test_ctrl_c_ends_quietly_and_the_next_run_goes_on(tmp_path, server, unseen):
    for number, photo in enumerate(unseen(24)):
        (tmp_path / f"{number}.jpg").write_bytes(photo)
    arguments = ["index", str(tmp_path), "--url", server.url, "--collection", "resumed"]
    with subprocess.Popen(
        [sys.executable, "-m", "scenewise", *arguments], stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
    ) as first:
        while first.poll() is None and server.http.get("/v1/collections/resumed/images").status_code == 404:
            time.sleep(0.02)
        first.send_signal(signal.SIGINT)
        assert b"Traceback" not in first.stderr.read() and first.wait() == 130
    added, _, unchanged, _ = scenewise(*arguments).stdout.split()
    assert int(unchanged) > 0 and int(added) + int(unchanged) == 24


def test_ctrl_c_does_not_wait_for_the_models_to_load(folder, tmp_path):
    command = [sys.executable, "-m", "scenewise", "index", folder, "--data-dir", tmp_path / "data"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as loading:
        while loading.poll() is None and not (tmp_path / "data").exists():
            time.sleep(0.01)
        loading.send_signal(signal.SIGINT)
        assert not loading.stderr.read() and loading.wait() == -signal.SIGINT


def test_errors_are_one_line_with_the_remedy(remote, tmp_path):
    assert remote("search", "a dog").stderr.endswith("Run: scenewise index FOLDER\n")
    for url in ("photos", "http://127.0.0.1:port"):
        wrong = scenewise("search", "a dog", "--url", url)
        assert wrong.returncode == 1 and wrong.stderr.count("\n") == 1 and "--url" in wrong.stderr
    absent = scenewise("index", tmp_path / "absent")
    assert absent.returncode == 2 and absent.stderr.count("\n") == 1 and "not a folder" in absent.stderr


def test_a_name_that_is_not_utf_8_is_printed_as_it_is(tmp_path, server, photos):
    (path := tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(photos["cat"])
    strict = {"env": os.environ | {"PYTHONIOENCODING": "ascii:strict"}, "errors": "surrogateescape"}
    run = scenewise("caption", path, "--format", "csv", "--url", server.url, **strict)
    assert run.returncode == 0 and str(path) in run.stdout


def test_captions_come_in_order_as_safe_csv_and_a_bad_file_fails_alone(folder, server, photos):
    save(photos["car"], folder / "=1+1.jpg")
    run = scenewise(
        "caption", "=1+1.jpg", "absent.jpg", DOG, "--format", "csv", "--url", server.url, cwd=folder
    )
    rows = list(csv.DictReader(io.StringIO(run.stdout.removeprefix("\ufeff"))))
    assert [row["file"] for row in rows] == ["'=1+1.jpg", DOG]
    assert rows[1]["caption"] == server.caption((folder / DOG).read_bytes()).json()["caption"]
    assert (run.returncode, run.stderr) == (1, "scenewise: absent.jpg: No such file or directory\n")


def test_drawings_and_sidecars_overwrite_nothing(folder, server, photos):
    save(photos["car"], folder / CAR, ImageDescription="Our first race")
    (folder / CAT).with_suffix(".xmp").write_text("mine")
    (folder / "IMG_1.scene.png").write_text("mine too")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    flags = "--draw", "--xmp", "--min-confidence", 0, "--format", "jsonl", "--url", server.url
    run = scenewise("caption", DOG, CAR, CAT, *flags, cwd=folder)

    assert all(path.read_bytes() == content for path, content in before.items())
    assert max(Image.open(folder / "IMG_1.scene-3.png").size) >= 1024
    assert not (folder / f"{CAT}.xmp").exists()
    dog, car = (ElementTree.parse(folder / f"{name}.xmp") for name in (DOG, CAR))
    assert dog.findtext(".//{*}description//{*}li") == json.loads(run.stdout.splitlines()[0])["caption"]
    assert car.find(".//{*}description") is None and car.find(".//{*}AltTextAccessibility") is not None


def test_serving_a_folder_picks_up_new_files_and_opens_only_its_own_originals(folder, launch, photos):
    server = launch(folder, api_keys="secret").wait_for()
    server.http.headers["Authorization"] = "Bearer secret"

    def wait_for(count):
        deadline = time.monotonic() + 120
        while not server.status()["folder"].items() >= {"indexed": count, "total": count}.items():
            assert time.monotonic() < deadline, server.log
            time.sleep(0.1)

    wait_for(3)
    save(photos["bird"], folder / "new/bird.jpg")
    wait_for(4)
    found = server.search("photos", "a bird")[0]["id"]
    beside = scenewise("search", "a bird", "--limit", 1, "--data-dir", folder.parent / "data")
    assert beside.stdout == f"/{found}\n"
    assert "SCENEWISE_API_KEY." in scenewise("search", "a bird", "--url", server.url).stderr
    original = server.http.get(f"/v1/collections/photos/originals/{found}")
    assert original.content == (folder / "new/bird.jpg").read_bytes()

    hidden = (folder / ".trash/a.jpg").as_posix().lstrip("/")
    server.add(
        "photos", photos["cat"], id=hidden, metadata=json.dumps({"path": f"/{hidden}"})
    ).raise_for_status()
    assert server.http.get(f"/v1/collections/photos/originals/{hidden}").status_code == 404


def test_a_hit_is_explained_by_the_object_that_matches(server, photos):
    both = Image.new("RGB", (800, 400))
    for left, label in ((0, "dog"), (400, "bird")):
        both.paste(Image.open(io.BytesIO(photos[label])).resize((400, 400)), (left, 0))
    both.save(file := io.BytesIO(), "PNG")
    server.add("explained", file.getvalue(), id="both").raise_for_status()
    for query, on_the_left in (("a golden retriever", True), ("a parrot", False)):
        reply = server.http.get("/v1/collections/explained/explanations/both", params={"q": query})
        x1, _, x2, _ = reply.json()["regions"][0]["box"]
        assert ((x1 + x2) / 2 < 400) == on_the_left
