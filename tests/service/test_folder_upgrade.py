"""A folder's photos under schema 0002 keep their words through the upgrade, with no new analysis."""

from contextlib import closing

import alembic.command
import alembic.config
from messy_folders import Folder, analysed, tagged
from stored_photos import FIRST_COLUMNS, MODEL, listed, vector

from scenewise.cli import main
from scenewise.domain.queries import Query
from scenewise.storage.sql.backends import choose_backend
from scenewise.storage.sql.column_types import pack_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import tables
from scenewise.storage.store import Store


def store_as_released(data_dir, url, files):
    config, engine = alembic.config.Config(), choose_backend(data_dir, url).engine
    config.set_main_option("script_location", "scenewise.storage.sql:migrations")
    with engine.begin() as config.attributes["connection"]:
        alembic.command.upgrade(config, "0002")

        def insert(table, **row):
            config.attributes["connection"].execute(tables.tables[table].insert(), row)

        insert("collections", name="c", search_id=MODEL, generation=0)
        for key, path in enumerate(files, 1):
            new, status = analysed(path.read_bytes()), path.stat()
            photo = {name: getattr(new.photo, name) for name in (*FIRST_COLUMNS, "taken")}
            noted = {"path": str(path), "file_stamp": f"{status.st_size}-{status.st_mtime_ns}"}
            # A PATCH of the metadata replaced the path too.
            metadata = {"note": path.stem} | ({} if path.stem == "owl" else noted)
            words = {"caption": path.stem, "model_caption": "a thing", "metadata": metadata}
            insert("photos", **photo | words | {"id": str(path)[1:]}, collection_key=1)
            insert("vectors", key=key, collection_key=1, vector=pack_vector(new.vector))
            insert("previews", key=key, jpeg=new.preview)
    engine.dispose()


def test_the_first_scan_after_an_upgrade_follows_what_happened_meanwhile(tmp_path, database_url, photos):
    (root := tmp_path / "robin/Pictures").mkdir(parents=True)
    files = {name: root / f"{name}.jpg" for name in ("dog", "cat", "car", "owl", "fish")}
    for name, path in files.items():
        path.write_bytes(photos[name])
    store_as_released(tmp_path, database_url, files.values())
    files["cat"].rename(root / "2.jpg")
    files["owl"].rename(root / "4.jpg")
    files["car"].unlink()
    (root / "3.jpg").write_bytes(tagged(photos["car"], Orientation=6))

    with closing(Database(tmp_path, database_url)) as database:
        folder = Folder(root, store := Store(database))
        assert len(listed(store, {"missing": False})) == 5
        folder.scan()
        assert folder.texts() == {
            "dog.jpg": "dog",
            "2.jpg": "cat",
            "3.jpg": "car",
            "4.jpg": "owl",
            "fish.jpg": "fish",
        }
        assert sorted(folder.library.added) == [folder.id("3.jpg"), folder.id("4.jpg")]
        assert folder.photos()["dog.jpg"].metadata == {"note": "dog", "path": str(files["dog"])}
        assert not any(hit.exact for hit in store.search("c", MODEL, Query(vector(0), text="robin")).results)


def test_forget_removes_a_folders_photos_even_if_they_had_lost_their_paths(tmp_path, photos, capsys):
    files = [
        tmp_path / folder / f"{name}.jpg" for folder, name in (("a", "dog"), ("a", "owl"), ("ab", "cat"))
    ]
    for path in files:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(photos[path.stem])
    store_as_released(tmp_path, None, files)
    for flags, verb in ((["--dry-run"], "Would remove"), ([], "Removed")):
        main(["forget", str(tmp_path / "a"), *flags, "--collection", "c", "--data-dir", str(tmp_path)])
        assert capsys.readouterr().out.splitlines()[:-1] == [f"{verb} {path}" for path in files[:2]]
    main(["aside", "--erase-all", "--collection", "c", "--data-dir", str(tmp_path)])
    assert capsys.readouterr().out == "Erased 1\nErased 2\n"
