"""`scenewise export`, `import` and `reindex`, on SQLite and on PostgreSQL."""

import io
import itertools
import json
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stored_photos import MODEL, PHOTO, found, listed, new

from scenewise.cli import main
from scenewise.domain.photos import Collection, Edit
from scenewise.storage.archive import write_archive
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store


@pytest.fixture
def run(tmp_path, database_url):
    def run(*arguments, url=database_url):
        main([*map(str, arguments), "--data-dir", str(tmp_path), "--database-url", url])

    return run


@pytest.fixture
def spare(tmp_path):
    """A second database, and its store."""
    url = f"sqlite:///{tmp_path}/spare.db"
    with closing(Database(tmp_path, url)) as database:
        yield url, Store(database)


def contents(store):
    return [
        (
            one,
            photo,
            store.preview(one.name, photo.id),
            store.vector(one.name, one.search_id, photo.id).tobytes(),
        )
        for one in store.collections()
        for photo in store.page(one.name, "newest", 1000).images
    ]


def test_collections_move_from_sqlite_and_back_with_nothing_changed(tmp_path, run, store, spare):
    url, source = spare
    source.put("c", MODEL, [new(f"旅/{n}", n) for n in range(201)])
    source.edit("c", "旅/3", Edit(caption="Rex\nagain", metadata={"deep": [[{"nul": "\0", "n": 10**30}]]}))
    source.edit("c", "旅/4", Edit(caption=""))
    source.put("empty", MODEL, [])
    source.put("other", "model-2", [new(1)])
    run("export", tmp_path / "there", url=url)
    run("import", tmp_path / "there")
    assert store.collections() == source.collections()
    assert contents(store) == contents(source)
    assert found(store, 7) == ["旅/7"]
    assert [photo.caption for photo in listed(store, {"caption_edited": True})] == ["Rex\nagain", ""]
    run("export", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == (tmp_path / "there").read_bytes()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_export_holds_all_that_the_released_one_did(tmp_path, run):
    released = Path(__file__).parents[1] / "released/export.jsonl"
    run("import", released)
    run("export", tmp_path / "again")
    old, new = (map(json.loads, path.read_bytes().splitlines()) for path in (released, tmp_path / "again"))
    for before, after in zip(old, new, strict=True):
        for thing in before.get("photo", {}).get("objects", []):
            thing["category"] = thing["label"]
        assert before.pop("photo", {}).items() <= after.pop("photo", {}).items()
        assert before == after


def test_a_backup_under_writes_restores_the_moment_at_which_it_began(tmp_path, run, database, store, spare):
    store.put("c", MODEL, [new(n, n) for n in range(210)])
    before, turns = contents(store), itertools.count()

    class Busy(io.BytesIO):
        def write(self, line):
            if (turn := next(turns)) < 5:
                store.delete("c", str(209 - turn))
                store.put("c", MODEL, [new(turn, 999), new(f"late {turn}")])
            return super().write(line)

    backup = Busy()
    write_archive(database, [], backup)
    (tmp_path / "backup").write_bytes(backup.getvalue())
    run("import", tmp_path / "backup", url=spare[0])
    assert contents(spare[1]) == before != contents(store)


def test_a_dump_by_postgresql_restores_and_takes_new_photos(tmp_path, postgres_server):
    source, target = postgres_server.new_database(), postgres_server.new_database()
    with closing(Database(tmp_path, source)) as database:
        Store(database).put("c", MODEL, [new(1, 1), new(2, 2)])
        before = contents(Store(database))
    subprocess.run([postgres_server.programs / "pg_dump", "-Fc", "-f", tmp_path / "dump", source], check=True)
    subprocess.run([postgres_server.programs / "pg_restore", "-d", target, tmp_path / "dump"], check=True)
    with closing(Database(tmp_path, target)) as database:
        store = Store(database)
        assert contents(store) == before
        store.put("c", MODEL, [new(3, 3)])
        assert found(store, 3) == ["3"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_nothing_is_overwritten_unless_asked(tmp_path, run, store):
    store.put("c", MODEL, [new(1), new(2)])
    run("export", tmp_path / "file", "c")
    store.edit("c", "1", Edit(metadata={"newer": True}))
    store.delete("c", "2")
    with pytest.raises(SystemExit, match="--replace"):
        run("export", tmp_path / "file")
    with pytest.raises(SystemExit, match="no collection named 'typo'"):
        run("export", tmp_path / "file", "typo", "--replace")
    run("import", tmp_path / "file")
    assert [photo.metadata for photo in listed(store)] == [{"newer": True}, PHOTO.metadata]
    run("import", tmp_path / "file", "--replace")
    assert [photo.metadata for photo in listed(store)] == [PHOTO.metadata] * 2


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:-2], lines[-2][:50]], "Line 6 .* Invalid JSON"),
        (lambda lines: lines[:2] + lines[3:], "counts its photos"),
        (lambda lines: lines + lines[1:], "counts its photos"),
        (lambda lines: [lines[0].replace("1", "2"), *lines[1:]], "newer scenewise"),
        (lambda lines: lines[:1] + lines[2:], "before its first collection"),
        (lambda lines: [line.replace('"id":"last"', '"id":"../x"') for line in lines], "segment"),
        (lambda lines: [*lines[:5], json.dumps(json.loads(lines[5]) | {"vector": ""}), lines[6]], "unit"),
        (lambda lines: [line.replace('"confidence":0.5', '"confidence":NaN') for line in lines], "finite"),
        (lambda lines: [line.replace('"score":0.9', '"score":Infinity') for line in lines], "finite"),
        (lambda lines: [line.replace('"width":640', '"width":0') for line in lines], "Line 3 .* width"),
        (lambda lines: [line.replace('"height":480', '"height":3000000000') for line in lines], "height"),
        (lambda lines: [line.replace('"object":1', '"object":2') for line in lines], "relation"),
        (lambda lines: [line.replace("a horse", "\\u0000") for line in lines], "caption holds a NUL"),
        (
            lambda lines: [line.replace('"id":"2"', '"id":"1"') for line in lines],
            "two photos with the id '1'",
        ),
        (lambda lines: [line.replace('"name":"d"', '"name":"a/b"') for line in lines], "Line 5 .* name"),
        (lambda lines: [line.replace('"name":"d"', '"name":"taken"') for line in lines], "search model"),
    ],
)
def test_a_file_that_cannot_go_in_whole_changes_nothing(tmp_path, run, store, spare, damage, cause):
    spare[1].put("c", MODEL, [new(1), new(2)])
    spare[1].put("d", MODEL, [new("last")])
    store.put("taken", "model-2", [])
    run("export", tmp_path / "file", url=spare[0])
    (tmp_path / "file").write_text("\n".join(damage((tmp_path / "file").read_text().splitlines())))
    with pytest.raises(SystemExit, match=cause):
        run("import", tmp_path / "file")
    assert store.collections() == [Collection("taken", "model-2", 0)]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
        lambda text: "\n".join(
            json.dumps(dict(reversed(json.loads(one).items()))) for one in text.split("\n")[:-1]
        ).encode(),
    ],
    ids=["a byte order mark", "UTF-16 with CR LF", "blank lines", "other orders of keys"],
)
def test_an_export_that_another_program_saved_is_imported(tmp_path, run, store, spare, resave):
    spare[1].put("c", MODEL, [new(1, caption="two\u2028lines"), new("旅")])
    run("export", tmp_path / "file", url=spare[0])
    (tmp_path / "file").write_bytes(resave((tmp_path / "file").read_text("utf-8")))
    run("import", tmp_path / "file")
    assert contents(store) == contents(spare[1])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_empty_database_is_no_backup(tmp_path, run):
    with pytest.raises(SystemExit, match="--data-dir"):
        run("export", tmp_path / "file")
    assert not list(tmp_path.glob("file")) + list(tmp_path.glob(".scenewise-*"))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_reindex_makes_a_collection_anew_from_its_previews(run, store, photos, caplog):
    files = ["cat", "dog"]
    stored = [new(name, width=18_000, height=12_000) for name in files]
    store.put("c", MODEL, [replace(one, preview=photos[one.photo.id]) for one in stored])
    store.put("c", MODEL, [new("damaged")])
    store.edit("c", files[0], Edit(caption="Miso"))
    with pytest.raises(SystemExit, match="hold up 'c'"):
        run("reindex")
    assert "'damaged'" in caplog.text and store.collections()[0].search_id == MODEL
    store.delete("c", "damaged")
    run("reindex", "c")

    (collection,) = store.collections()
    first, second = (store.vector("c", collection.search_id, name) for name in files)
    assert len(first) == 768 and 0.3 < np.dot(first, second) < 0.9
    edited, plain = listed(store)
    assert edited.caption == "Miso" and plain.caption != PHOTO.caption
    assert plain.objects[0].category == "dog" and plain.objects[0].box[2] > 1800
