"""A person's words follow their picture through whatever happens to its file."""

import os
import shutil
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messy_folders import Folder, analysed, jpeg, next_in_burst, opened, tagged, turned
from stored_photos import MODEL, listed, vector

from scenewise.cli import main
from scenewise.domain.files import MAX_CHANGES, escape_path, unescape_path
from scenewise.domain.photos import Edit
from scenewise.domain.queries import Query
from scenewise.library.folder.tree import Tree
from scenewise.storage.archive import write_archive
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def database_url(request, tmp_path):
    """Only the tests that ask for it run on PostgreSQL too."""
    if getattr(request, "param", None) == "postgresql":
        return request.getfixturevalue("postgres_server").new_database()
    return f"sqlite:///{tmp_path}/scenewise.db"


@pytest.fixture
def folder(tmp_path, store, photos):
    folder = Folder(tmp_path / "home/robin/Pictures", store)
    for name, label in (("1.jpg", "dog"), ("2.jpg", "cat"), ("share/3.jpg", "car")):
        folder.write(name, photos[label])
    folder.scan()
    for name, text in TEXTS.items():
        folder.say(name, text)
    return folder


TEXTS = {"1.jpg": "Rex", "2.jpg": "Miso", "share/3.jpg": "Herbie"}


def swap(one, other):
    spare = one.rename(one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


def exact_hits(folder, text):
    hits = folder.store.search("c", MODEL, Query(vector(0), text=text)).results
    return {hit.id.removeprefix(folder.id("") + "/") for hit in hits if hit.exact}


def test_renumbered_and_swapped_files_keep_their_words_with_no_model(folder):
    swap(folder / "1.jpg", folder / "share/3.jpg")
    (folder / "2.jpg").rename(folder / "4.jpg")
    (folder / "1.jpg").rename(folder / "2.jpg")
    assert folder.scan().outcomes["moved"] == 3 and not folder.library.added
    assert folder.texts() == {"2.jpg": "Herbie", "4.jpg": "Miso", "share/3.jpg": "Rex"}
    assert all(photo.metadata["path"] == f"/{photo.id}" for photo in folder.photos().values())


def test_a_shuffle_that_takes_several_transactions_loses_nothing_and_reads_little(tmp_path, store):
    folder, count = Folder(tmp_path / "many", store), 2 * MAX_CHANGES + 10
    pictures = [b"P6 1 1 255 " + bytes([n, n * 37 % 256, n * 101 % 256]) for n in range(count)]
    for number, data in enumerate(pictures):
        folder.write(f"{number}.ppm", data)
    folder.scan()
    for number in range(count):
        folder.say(f"{number}.ppm", str(number))
    order = Random(0).sample(range(count), count)
    for place, number in enumerate(order):
        folder.write(f"{place}.ppm", pictures[number])
    folder.scan()
    assert folder.texts() == {f"{place}.ppm": str(number) for place, number in enumerate(order)}
    assert len(folder.library.added) <= 2 and not folder.aside()


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize(
    "edit", [lambda data: tagged(data, Rating=4), turned, lambda data: jpeg(opened(data))]
)
def test_words_follow_a_file_that_is_edited_in_place_or_as_it_moves(folder, edit, prune):
    folder.write("1.jpg", edit((folder / "1.jpg").read_bytes()))
    folder.write("best/cat.jpg", edit((folder / "2.jpg").read_bytes()))
    (folder / "2.jpg").unlink()
    sync = folder.scan(prune)
    assert folder.texts() == {"1.jpg": "Rex", "best/cat.jpg": "Miso", "share/3.jpg": "Herbie"}
    assert +sync.outcomes == {"updated": 1, "moved": 1} and not folder.aside()


@pytest.mark.parametrize("edit", [bytes, turned])
def test_a_copy_inherits_the_newest_words_and_gives_them_back_too(folder, edit, photos):
    folder.write("copy.jpg", edit(photos["dog"]))
    folder.scan()
    folder.say("1.jpg", "Rex again")
    (folder / "1.jpg").unlink()
    folder.scan(prune=True)
    assert folder.texts()["copy.jpg"] == "Rex again" and not folder.aside()
    folder.write("1.jpg", photos["dog"])
    folder.scan()
    assert folder.texts()["1.jpg"] == "Rex again"


def test_the_words_of_two_copies_never_displace_each_other(folder, photos):
    folder.write("copy.jpg", photos["dog"])
    folder.scan()
    folder.say("copy.jpg", "Our dog")
    (folder / "1.jpg").unlink()
    folder.scan(prune=True)
    assert folder.texts()["copy.jpg"] == "Our dog" and [entry.caption for entry in folder.aside()] == ["Rex"]


@pytest.mark.parametrize(
    "neighbour", [next_in_burst, lambda data: jpeg(opened(data))], ids=["hand", "tripod"]
)
def test_culling_a_burst_gives_the_words_to_no_other_frame(folder, neighbour, photos):
    folder.write("1b.jpg", neighbour(photos["dog"]))
    folder.scan()
    (folder / "1.jpg").unlink()
    folder.scan(prune=True)
    folder.write("1c.jpg", neighbour(photos["dog"]))
    folder.scan()
    assert folder.texts()["1b.jpg"] is folder.texts()["1c.jpg"] is None


@on_both_databases
def test_another_picture_sets_the_words_aside_until_they_are_restored_or_erased(folder, photos, store):
    folder.write("1.jpg", next_in_burst(photos["dog"]))
    folder.scan()
    (entry,) = folder.aside()
    assert folder.texts()["1.jpg"] is None and not exact_hits(folder, "rex")
    assert (entry.id, entry.caption, entry.metadata) == (folder.id("1.jpg"), "Rex", {"note": "Rex"})
    assert store.records.set_aside_preview("c", entry.number) == analysed(photos["dog"]).preview

    store.records.restore("c", entry.number, folder.id("2.jpg"))
    (displaced,) = folder.aside()
    assert (folder.texts()["2.jpg"], displaced.caption) == ("Rex", "Miso")
    store.records.erase("c", displaced.number)
    assert not folder.aside()


def test_erased_words_leave_the_databases_files(tmp_path, photos):
    with closing(Database(tmp_path / "data")) as database:
        folder = Folder(tmp_path / "Pictures", store := Store(database))
        for name in ("dog", "cat"):
            folder.write(f"{name}.jpg", photos[name])
        folder.scan()
        for name in ("dog", "cat"):
            folder.say(f"{name}.jpg", "xylophone")
        (folder / "dog.jpg").unlink()
        folder.scan(prune=True)
        store.records.erase("c", folder.aside()[0].number)
        store.delete("c", folder.id("cat.jpg"))
    assert not any(b"xylophone" in path.read_bytes() for path in (tmp_path / "data").iterdir())


def test_an_upload_keeps_its_ids_metadata_and_never_gets_another_ids_caption(store, photos):
    def upload(photo_id, data, **metadata):
        new = analysed(data)
        photo = replace(new.photo, id=photo_id, metadata=metadata)
        return store.put("c", MODEL, [replace(new, photo=photo, keep_metadata=not metadata)])[0]

    upload("a", photos["dog"], tenant=1)
    store.edit("c", "a", Edit(caption="Rex"))
    assert upload("a", turned(photos["dog"])).caption == "Rex"
    replaced = upload("a", photos["cat"])
    assert (replaced.caption_edited, replaced.metadata) == (False, {"tenant": 1})
    assert not upload("b", photos["dog"], tenant=2).caption_edited
    assert upload("a", photos["dog"]).caption == "Rex"
    upload("a", photos["cat"])
    store.delete("c", "a")
    assert not store.records.set_aside("c", 1, None).count


def test_a_share_that_is_away_is_missing_and_even_if_pruned_returns_with_its_words(folder, tmp_path, store):
    (folder / "share").rename(tmp_path / "away")
    (folder / "share").mkdir()
    assert folder.scan().tally.missing == 1
    assert [photo.caption for photo in listed(store, {"missing": True})] == ["Herbie"]
    folder.scan(prune=True)
    assert "share/3.jpg" not in folder.texts()
    (tmp_path / "away").rename(folder / "share")
    folder.scan()
    assert folder.texts() == TEXTS and not folder.aside() and not listed(store, {"missing": True})


def test_a_folder_that_cannot_be_read_is_never_pruned(folder, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("share"):
            raise OSError(116, "Stale file handle")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert folder.scan(prune=True).unreadable() == {str(folder / "share"): "Stale file handle"}
    assert folder.texts() == TEXTS and folder.photos()["share/3.jpg"].missing


@on_both_databases
def test_a_deleted_photo_stays_out_with_its_words_erased_until_it_is_let_in(folder, photos, store):
    store.delete("c", folder.id("1.jpg"))
    (folder / "1.jpg").rename(folder / "renamed.jpg")
    folder.scan()
    folder.write("renamed.jpg", tagged(photos["dog"], Rating=1))
    assert folder.scan().tally.excluded == 1 and len(folder.texts()) == 2
    folder.scan()
    assert not folder.library.added and not folder.aside()
    store.records.admit("c", folder.id("renamed.jpg"))
    folder.scan()
    assert folder.texts()["renamed.jpg"] is None

    store.delete("c", folder.id("renamed.jpg"))
    folder.write("renamed.jpg", photos["owl"])
    assert folder.scan().tally.indexed == 3


@pytest.mark.parametrize("pattern", ["share", "Share/", "share/*", "**/share/**", "3.JPG", "{root}/share"])
def test_an_excluded_photo_leaves_and_returns_with_its_words(folder, pattern):
    folder.scan(exclude=[pattern.format(root=folder.root)])
    assert folder.texts().keys() == {"1.jpg", "2.jpg"}
    folder.scan()
    assert folder.texts() == TEXTS


def test_a_scan_restores_what_a_damaged_database_lost(folder, tmp_path, database, database_url):
    with database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM previews WHERE key = 1")
        connection.exec_driver_sql("DELETE FROM vectors WHERE key = 2")
    with (tmp_path / "export").open("wb") as file:
        assert write_archive(database, [], file) == (3, 2)
    folder.store.delete_collection("c")
    main(["import", str(tmp_path / "export"), "--database-url", database_url, "--data-dir", str(tmp_path)])
    folder.scan()
    assert folder.texts() == TEXTS and len(folder.library.added) == 2
    assert all(folder.store.preview("c", photo.id) for photo in folder.photos().values())


@pytest.mark.parametrize("pattern", ["#1 [private]", "./#1 [private]/", "link/#1 [private]", "link/#*/*.jpg"])
def test_a_path_to_exclude_is_understood_however_it_is_typed(folder, pattern, photos, tmp_path, monkeypatch):
    folder.write("#1 [private]/owl.jpg", photos["owl"])
    (tmp_path / "link").symlink_to(folder.root)
    monkeypatch.chdir(tmp_path)
    folder.scan(exclude=[pattern])
    assert folder.texts() == TEXTS


def test_a_renamed_root_and_an_older_export_leave_one_of_each(folder, tmp_path, database, database_url):
    with (tmp_path / "export").open("wb") as file:
        write_archive(database, [], file)
    folder.root = folder.root.rename(tmp_path / "Photos")
    folder.scan()
    assert folder.texts() == TEXTS and not folder.library.added
    folder.say("1.jpg", "Rex, later")
    main(["import", str(tmp_path / "export"), "--database-url", database_url, "--data-dir", str(tmp_path)])
    assert len(folder.texts()) == 6
    folder.scan(prune=True)
    assert folder.texts() == TEXTS | {"1.jpg": "Rex, later"}
    assert [entry.caption for entry in folder.aside()] == ["Rex"]


def test_pruning_spares_another_root_that_is_not_mounted(folder, tmp_path, store, photos):
    drive = Folder(tmp_path / "drive", store)
    drive.write("owl.jpg", photos["owl"])
    drive.write("dog.jpg", photos["dog"])
    drive.scan()
    shutil.rmtree(drive.root)
    folder.scan(prune=True)
    assert "owl.jpg" in drive.texts()


def test_only_the_path_below_the_outermost_root_is_searched(folder):
    folder.scan(below="share")
    assert exact_hits(folder, "share") == {"share/3.jpg"}
    assert not exact_hits(folder, "home") | exact_hits(folder, "robin") | exact_hits(folder, "pictures")


def test_a_change_that_keeps_the_size_and_the_time_is_read(folder, photos):
    folder.write("1.jpg", tagged(photos["dog"], "2020:01:01 10:00:00"))
    folder.scan()
    before = (folder / "1.jpg").stat()
    folder.write("1.jpg", tagged(photos["dog"], "2021:01:01 10:00:00"))
    os.utime(folder / "1.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "2.jpg").chmod(0o600)
    folder.scan()
    assert folder.library.added == [folder.id("1.jpg")] and folder.texts() == TEXTS
    assert folder.photos()["1.jpg"].taken == "2021-01-01T10:00:00"


def test_other_media_are_counted_and_bins_and_derivatives_are_passed_over(folder, photos, tmp_path):
    apple = "Photos Library.photoslibrary"
    passed = [
        "#Recycle",
        "@Recycle",
        "$Recycle.Bin",
        "@EADIR",
        "#SnapShot",
        "@Recently-Snapshot",
        ".Trash-1000",
    ]
    for name in [
        *passed,
        f"{apple}/resources/derivatives",
        "Catalog Previews.lrdata",
        f"{apple}/originals/A",
    ]:
        folder.write(f"{name}/x.jpg", photos["owl"])
    for name in ("a.MOV", "b.mp4", "c.CR3", "d.jxl", "notes.txt", "1.jpg.xmp", "jpg"):
        folder.write(name, b"")
    (folder / "linked").symlink_to(tmp_path)
    assert folder.scan().tally.skipped == {"video": 2, "jpeg_xl": 1, "linked_folder": 1}
    assert folder.texts().keys() == {*TEXTS, f"{apple}/originals/A/x.jpg"}


@given(st.binary(max_size=8) | st.text("\ufffdE9\n", max_size=8).map(str.encode))
def test_any_name_is_escaped_into_text_and_back(raw):
    escaped = escape_path(name := os.fsdecode(raw))
    assert unescape_path(escaped) == name and min(escaped.encode(), default=32) >= 32


@on_both_databases
def test_an_export_holds_what_is_set_aside_and_what_is_kept_out(folder, tmp_path, database, store):
    (folder / "2.jpg").rename(tmp_path / "away.jpg")
    store.delete("c", folder.id("1.jpg"))
    folder.scan(prune=True)
    with (tmp_path / "export").open("wb") as file:
        write_archive(database, [], file)
    for _ in range(2):
        main(["import", str(tmp_path / "export"), "--data-dir", str(tmp_path / "restored")])
    with closing(Database(tmp_path / "restored")) as other:
        restored = Folder(folder.root, Store(other))
        assert len(restored.aside()) == 1
        (tmp_path / "away.jpg").rename(folder / "back.jpg")
        restored.scan()
        assert restored.texts() == {"back.jpg": "Miso", "share/3.jpg": "Herbie"}


PLACES = st.sampled_from(["a", "b", "a/a", "a/b", "b/a"])


@given(st.lists(st.tuples(st.sampled_from(["write", "move", "remove", "look"]), PLACES, PLACES), max_size=20))
def test_a_tree_that_is_read_again_in_parts_equals_one_that_is_read_whole(steps):
    with tempfile.TemporaryDirectory() as root:
        (kept := Tree(root)).refresh([root])
        for turn, (step, one, other) in enumerate([*steps, ("look", "", "")]):
            if step == "write":
                Path(root, one).mkdir(parents=True, exist_ok=True)
                Path(root, one, "1.jpg").write_bytes(bytes(turn))
            elif step == "look":
                kept.refresh(kept.outdated(kept.folders()))
                (fresh := Tree(root)).refresh([root])
                assert (kept.files, set(kept.folders())) == (fresh.files, set(fresh.folders()))
            else:
                with suppress(OSError):
                    Path(root, one).rename(Path(root, other)) if step == "move" else shutil.rmtree(
                        Path(root, one)
                    )


STEPS = ["say", "say", "rename", "swap", "copy", "delete", "replace", "rate", "turn", "unmount", "mount"]
NAMES = st.sampled_from(["a.jpg", "b.jpg", "c.jpg", "share/a.jpg", "share/d.jpg"])


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), NAMES, NAMES, st.sampled_from([None, None, False, True])),
        min_size=8,
        max_size=25,
    )
)
def test_no_text_is_ever_lost_or_shown_on_another_picture(photos, steps):
    dog, cat = (jpeg(opened(photos[name]).resize((192, 144))) for name in ("dog", "cat"))
    pictures = [dog, next_in_burst(dog), cat, next_in_burst(cat)]
    picture_of = {analysed(data).photo.content_hash: number for number, data in enumerate(pictures)}
    said = {}

    def check(prune):
        folder.scan(prune)
        stored, texts = folder.photos(), folder.texts()
        shown = [(photo, texts[name]) for name, photo in stored.items()]
        aside = [(entry, entry.caption) for entry in folder.aside()]
        assert said.keys() <= {text for _, text in shown + aside}
        assert all(
            said[text] == picture_of[held.content_hash] for held, text in shown + aside if text in said
        )
        present = {name: photo for name, photo in stored.items() if not photo.missing}
        assert {name: photo.content_hash for name, photo in present.items()} == {
            str(path.relative_to(folder.root)): analysed(path.read_bytes()).photo.content_hash
            for path in folder.root.rglob("*.jpg")
        }
        # Words wait only while no file of their picture is free to show them.
        for text, picture in said.items():
            files = [photo for photo in present.values() if picture_of[photo.content_hash] == picture]
            assert not files or any(photo.caption_edited for photo in files), text

    with tempfile.TemporaryDirectory() as top, closing(Database(Path(top))) as database:
        folder, away = Folder(Path(top, "root"), Store(database)), Path(top, "away")
        for number, name in enumerate(["a.jpg", "b.jpg", "share/a.jpg"]):
            folder.write(name, pictures[number])
        folder.scan()
        for number, name in enumerate(["a.jpg", "b.jpg", "share/a.jpg"]):
            folder.say(name, name)
            said[name] = number
        for turn, (step, name, other_name, prune) in enumerate(steps):
            one, other = folder / name, folder / other_name
            if step == "unmount" and not away.exists():
                (folder / "share").rename(away)
            elif step == "mount" and away.exists():
                away.rename(folder / "share")
            elif step == "replace" and one.parent.exists():
                one.write_bytes(pictures[turn % 4])
            elif step == "say" and (photo := folder.photos().get(name)) and not photo.caption_edited:
                folder.say(name, f"text {turn}")
                said[f"text {turn}"] = picture_of[photo.content_hash]
                folder.scan()
            elif not one.exists():
                continue
            elif step == "delete":
                one.unlink()
            elif step in ("rate", "turn"):
                tag = {"Rating": turn} if step == "rate" else {"Orientation": [3, 6, 8][turn % 3]}
                one.write_bytes(after := tagged(before := one.read_bytes(), **tag))
                picture_of[analysed(after).photo.content_hash] = picture_of[
                    analysed(before).photo.content_hash
                ]
            elif one != other and other.parent.exists():
                actions = {
                    "rename": os.replace,
                    "copy": shutil.copy2,
                    "swap": swap if other.exists() else os.replace,
                }
                actions.get(step, lambda *_: None)(one, other)
            if prune is not None:
                check(prune)
        check(True)
