"""A database with a damaged page says so, and gives up all that it still holds."""

import io
import random
import sqlite3
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from stored_photos import MODEL, listed, new

from scenewise.cli import main
from scenewise.domain.photos import Edit
from scenewise.errors import DatabaseDamaged, ServiceError, StartupError
from scenewise.storage.archive import read_archive, write_archive
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

PAGE, PHOTOS = 8192, 40


@pytest.fixture
def healthy(tmp_path):
    """The bytes of a database whose photos each have a caption by a person, and a preview of its own."""
    with closing(Database(tmp_path)) as database:
        store = Store(database)
        store.put("c", MODEL, [replace(new(n, n), preview=bytes([n]) * 9000) for n in range(PHOTOS)])
        for n in range(PHOTOS):
            store.edit("c", str(n), Edit(caption=f"words {n}"))
    return (tmp_path / "scenewise.db").read_bytes()


def damage(folder, healthy, page, filler):
    (folder / "scenewise.db").write_bytes(healthy[: page * PAGE] + filler + healthy[(page + 1) * PAGE :])


def roots(folder, *tables):
    """Return the first pages of the tables, without which none of their rows can be found."""
    with closing(sqlite3.connect(folder / "scenewise.db")) as connection:
        rows = connection.execute("SELECT tbl_name, rootpage - 1 FROM sqlite_master WHERE type = 'table'")
        return {page for table, page in rows if table in tables}


@pytest.mark.parametrize("filler", [bytes(PAGE), random.Random(0).randbytes(PAGE)], ids=["zeros", "noise"])
def test_whichever_page_is_damaged_the_words_on_all_others_are_exported(tmp_path, healthy, filler):
    trunk, refused, lossy = roots(tmp_path, "photos"), [], 0
    for page in range(len(healthy) // PAGE):
        damage(tmp_path, healthy, page, filler)
        try:
            with closing(Database(tmp_path)) as database:
                count, losses = write_archive(database, [], file := io.BytesIO())
        except ServiceError:
            refused.append(page)
            continue
        (tmp_path / "export").write_bytes(file.getvalue())
        saved = {one.photo.caption for _, group, _ in read_archive(tmp_path / "export") for one in group}
        on_page = healthy[page * PAGE : (page + 1) * PAGE]
        elsewhere = {f"words {n}" for n in range(PHOTOS) if f"words {n}".encode() not in on_page}
        assert page in trunk or saved >= elsewhere, page
        assert losses >= PHOTOS - count
        lossy += losses > 0
    assert lossy > 5 and len(refused) <= 6  # Those hold the schema, its version and the collections' names.


def test_damage_is_logged_and_the_rescue_spares_an_older_backup(tmp_path, healthy, caplog, capsys):
    def run(*arguments, folder=tmp_path):
        main([*map(str, arguments), "--data-dir", str(folder)])

    run("export", tmp_path / "backup")
    older = (tmp_path / "backup").read_bytes()
    damage(tmp_path, healthy, *roots(tmp_path, "previews"), bytes(PAGE))
    with closing(Database(tmp_path)) as database, pytest.raises(DatabaseDamaged, match="scenewise export"):
        Store(database).preview("c", "7")
    assert "malformed" in caplog.text

    with pytest.raises(SystemExit, match=r"All the rest is in .*backup\.rescued"):
        run("export", tmp_path / "backup", "--replace")
    assert "'7' has lost its preview" in caplog.text and (tmp_path / "backup").read_bytes() == older
    run("import", tmp_path / "backup.rescued", folder=tmp_path / "new")
    with closing(Database(tmp_path / "new")) as database:
        assert {photo.caption for photo in listed(Store(database))} == {f"words {n}" for n in range(PHOTOS)}


@pytest.mark.parametrize("table", ["postings", "previews"])
def test_a_database_of_the_release_is_exported_even_if_damage_prevents_its_migration(tmp_path, table):
    released = Path(__file__).parents[1] / "released"
    (tmp_path / "scenewise.db").write_bytes(healthy := (released / "data/scenewise.db").read_bytes())
    damage(tmp_path, healthy, *roots(tmp_path, table), bytes(PAGE))
    if table == "postings":
        with pytest.raises(StartupError, match="scenewise export"):
            Database(tmp_path)
    with pytest.raises(SystemExit) if table == "previews" else nullcontext():
        main(["export", str(tmp_path / "export"), "--data-dir", str(tmp_path)])
    saved, expected = (
        [(one.photo.id, one.photo.caption) for _, group, _ in read_archive(path) for one in group]
        for path in (tmp_path / "export", released / "export.jsonl")
    )
    assert saved == expected


def test_postgresql_exports_round_a_damaged_page(tmp_path, postgres_server):
    url = postgres_server.new_database()
    with closing(Database(tmp_path, url)) as database:
        Store(database).put("c", MODEL, [new(n, n) for n in range(PHOTOS)])
        with database.writing() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            where = "SELECT current_setting('data_directory') || '/' || pg_relation_filepath('photos')"
            path = connection.exec_driver_sql(where).scalar()
    postgres_server.stop()
    with open(path, "r+b") as file:
        file.write(b"\xff" * PAGE)
    postgres_server.start()
    with closing(Database(tmp_path, url)) as database:
        count, losses = write_archive(database, [], io.BytesIO())
    postgres_server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    assert count + losses == PHOTOS and 0 < losses < PHOTOS
