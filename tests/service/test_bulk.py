"""The parts of `index --ray` and `--parquet` that need no cluster."""

import asyncio
import re
import shutil
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messy_folders import Folder, analysed

from scenewise.bulk import parquet
from scenewise.bulk.shares import Shares
from scenewise.bulk.worker import Assignment, Worker
from scenewise.cli import main
from scenewise.domain.photos import Photo
from scenewise.errors import ModelMismatch, StartupError
from scenewise.library.folder.jobs import local_runner
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import all_files
from scenewise.library.sources import Absence
from scenewise.settings import ClientSettings

ENGINE = SimpleNamespace(dimensions=64, search_id="search-1", caption_id="captions-1")
NAMES = st.sampled_from("abcde")


class Killed(BaseException):
    pass


class Rows(parquet.ParquetFolder):
    """The models are left out. After `writes` files, it stops as a killed process does."""

    def __init__(self, folder, writes=1000, engine=ENGINE):
        super().__init__(folder, engine)
        self.writes, self.added = writes, []

    async def pictures_at_once(self):
        return 1

    async def add(self, collection, addition):
        new = analysed(addition.image)
        photo = addition.applied_to(Photo(**vars(new.photo) | {"id": addition.id}), is_stored=False)
        self.added.append(addition.id)
        return await self.add_analysed(
            collection, addition, type(new)(photo.with_file(addition.file), new.vector, b"")
        )

    def _replace(self, part, table):
        if (writes := self.writes) <= 0:
            raise Killed
        self.writes = writes - 1
        super()._replace(part, table)

    def scan(self, root, prune=True):
        async def run():
            await sync.load()
            await sync.apply(await sync.plan(), [Absence.DELETED, Absence.AWAY] if prune else [])

        tree = Tree(str(root))
        sync = FolderSync(self, tree, "", 100, local_runner(tree.source, self, "", 100))
        with self.opened(writing=True):
            asyncio.run(run())
        return self


def rows_in(folder):
    rows = [row for part in folder.glob("*.parquet") for row in pq.read_table(part).to_pylist()]
    by_name = {Path(row["path"]).stem: row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.dictionaries(NAMES, st.integers(0, 3), min_size=1), st.integers(0, 4)), max_size=4)
)
def test_parquet_rows_follow_their_files_and_no_kill_doubles_one(tmp_path_factory, photos, states):
    root, out = tmp_path_factory.mktemp("pictures"), tmp_path_factory.mktemp("rows")
    pictures = [photos[name] for name in ("cat", "dog", "car", "owl")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_ROWS_PER_PART", 2)
        for state, writes in states:
            wanted = {root / f"{name}.jpg": pictures[number] for name, number in state.items()}
            for path in {*root.iterdir(), *wanted}:
                path.write_bytes(wanted[path]) if path in wanted else path.unlink()
            try:
                Rows(out, writes).scan(root)
            except* Killed:
                rows_in(out)
                Rows(out).scan(root)
            found = {name: row["content_hash"] for name, row in rows_in(out).items()}
            assert found == {path.stem: analysed(data).photo.content_hash for path, data in wanted.items()}


def test_a_parquet_rescan_runs_no_model_for_moves_and_sidecars(tmp_path, photos):
    (root := tmp_path / "pictures").mkdir()
    for name in ("cat", "dog", "car"):
        (root / f"{name}.jpg").write_bytes(photos[name])
    Rows(out := tmp_path / "rows").scan(root)
    before = rows_in(out)
    (root / "cat.jpg").rename(root / "mia.jpg")
    (root / "dog.jpg.json").write_text('{"title": "dog.jpg", "description": "Rex"}')
    (root / "car.jpg").unlink()
    assert not Rows(out).scan(root, prune=False).added
    after = rows_in(out)
    assert after["mia"] | {key: before["cat"][key] for key in ("id", "path", "stamp")} == before["cat"]
    assert after["dog"]["description"] == "Rex" and after["car"]["missing"] and "cat" not in after

    with pytest.raises(ModelMismatch, match="other models"):
        Rows(out, engine=SimpleNamespace(**vars(ENGINE) | {"caption_id": "captions-2"})).scan(root)
    with Rows(out).opened(writing=True), pytest.raises(StartupError, match="Another scenewise"):
        Rows(out).scan(root)


def test_the_parquet_columns_are_documented_and_hold_all_that_the_models_and_files_say():
    section = (Path(__file__).parents[2] / "docs/ray.md").read_text().partition("| Column |")[2]
    cells = [line.split("|")[1] for line in section.partition("\n\n")[0].splitlines()[2:]]
    columns = set(parquet.schema(4).names)
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == columns
    assert {one.name for one in fields(Photo)} - columns == {
        "metadata",
        "model_caption",
        "file",
        "text_state",
    }


def test_a_part_of_a_collection_is_scanned_without_the_rest(tmp_path, store, photos, monkeypatch):
    folder = Folder(tmp_path / "pictures", store)
    for name in ("a/1.jpg", "b.jpg", "b/1.jpg", "b/2.jpg", "b/c/3.jpg", "b2/1.jpg", "c/1.jpg"):
        folder.write(name, photos["cat"])
    folder.scan()
    monkeypatch.setattr("scenewise.library.interface.MAX_FILES_PAGE", 2)
    sync = FolderSync(folder.library, Tree(str(folder / "b")), "c", 100)
    asyncio.run(sync.load(only_below=True))
    assert list(sync.stored) == [folder.id(name) for name in ("b/1.jpg", "b/2.jpg", "b/c/3.jpg")]
    assert len(asyncio.run(all_files(folder.library.files, "c"))) == 7


def test_a_worker_refuses_another_version_other_weights_or_another_folder(tmp_path, photos_dir):
    shutil.copytree(photos_dir, root := tmp_path / "pictures")
    (tree := Tree(str(root))).refresh([tree.root])
    assignment = Assignment(ClientSettings(threads=1), ENGINE, tree, "c", reads_text=True)
    with pytest.raises(StartupError, match=r"other weights .* the driver's are search-1 and captions-1"):
        Worker(assignment)
    for path in root.iterdir():
        path.write_text("an older copy")
    with pytest.raises(StartupError, match=f"cannot see {root} .* has another size"):
        Worker(assignment)
    shutil.rmtree(root)
    with pytest.raises(StartupError, match=f"cannot see {root} .* No such file"):
        Worker(assignment)
    assignment.version = "0.0.1"
    with pytest.raises(StartupError, match=r"the driver has 0\.0\.1"):
        Worker(assignment)


@pytest.mark.parametrize(
    ("nodes", "device", "threads", "expected"),
    [
        ([(0, 0), (16, 0), (16, 0)], "auto", None, (8, 4, 0)),
        ([(6, 0), (6, 0)], "auto", None, (4, 3, 0)),
        ([(1, 0), (64, 0)], "auto", None, (16, 4, 0)),
        ([(1, 0), (1, 0)], "auto", None, (2, 1, 0)),
        ([(16, 0)], "cpu", 8, (2, 8, 0)),
        ([(64, 0), (96, 4), (8, 1)], "auto", None, (5, 8, 1)),
        ([(8, 1)], "cpu", None, (2, 4, 0)),
    ],
)
def test_a_cluster_is_shared_among_workers(nodes, device, threads, expected):
    assert Shares.of([{"CPU": cpus, "GPU": gpus} for cpus, gpus in nodes], device, threads) == expected


@pytest.mark.parametrize(("device", "threads", "cause"), [("cuda", None, "a GPU"), ("cpu", 8, "the 8 CPUs")])
def test_a_cluster_that_could_start_no_worker_is_refused(device, threads, cause):
    with pytest.raises(StartupError, match=cause):
        Shares.of([{"CPU": 4.0}], device, threads)


@given(st.integers(0, 20_000), st.integers(1, 50), st.integers(1, 4))
def test_each_file_is_in_one_batch(count, workers, cores):
    numbers = range(count)
    assert [one for batch in Shares(workers, cores, 0).batches(count) for one in numbers[batch]] == [*numbers]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--ray", "ray://head:10001"], "HOST:PORT"),
        (["--ray", "local"], "HOST:PORT"),
        (["--ray", "auto", "--url", "http://127.0.0.1:1"], "--database-url"),
        (["--parquet", "s3://bucket/rows"], "a folder on a disk"),
        (["--parquet", "rows", "--collection", "c"], "without --collection"),
    ],
)
def test_flags_that_cannot_work_are_refused(photos_dir, capsys, flags, cause):
    with pytest.raises(SystemExit):
        main(["index", str(photos_dir), *flags])
    assert cause in capsys.readouterr().err
