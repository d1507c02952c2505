"""A scan reads a photo's sidecars, notices when they change, and joins a raw file to its JPEG."""

import shutil
from contextlib import closing

import pytest
from messy_folders import Folder, opened
from noted_files import LISBON, dng, noted, takeout, xmp
from stored_photos import listed
from test_folder_upgrade import store_as_released

from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

LONG = "Screenshot_20210509-164500_Samsung Internet Browser"


@pytest.fixture
def folder(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield Folder(tmp_path / "Pictures", Store(database))


def descriptions(folder):
    return {name: photo.description for name, photo in folder.photos().items()}


def test_each_photo_finds_its_own_sidecar_under_every_name_that_programs_give_one(folder):
    sidecars = {
        "a.jpg": "a.jpg.xmp",
        "a.png": "a.png.XMP",
        "b.JPG": "b.xmp",
        "c.jpg": "c.jpg.json",
        "c(1).jpg": "c.jpg(1).json",
        "c(2).jpg": None,
        "c-edited.jpg": "c.jpg.json",
        "c-bearbeitet(1).jpg": "c.jpg(1).json",
        "d.jpg": "d.jpg.supplemental-metadata.json",
        "d(1).jpg": "d.jpg.supplemental-metadata(1).json",
        "d(1)-edited.jpg": "d.jpg.supplemental-metadata(1).json",
        "e (1).jpg": "e (1).jpg.json",
        "f.jpg": "f.json",
        "PXL_20210509_164500123.PORTRAIT.jpg": "PXL_20210509_164500123.PORTRAIT.jpg.supplement.json",
        f"{LONG[:41]}.jpg": f"{LONG[:41]}.jpg..json",
        f"x{LONG[:43]}.jpg": f"x{LONG[:43]}.j.json",
        f"x{LONG[:43]}-ed.jpg": f"x{LONG[:43]}.j.json",
        f"y{LONG[:46]}.jpg": f"y{LONG[:45]}.json",
        f"y{LONG[:46]}(1).jpg": f"y{LONG[:45]}(1).json",
        "cafe\u0301.jpg": "caf\u00e9.jpg.json",
        "g.jpg": None,
    }
    for name, sidecar in sidecars.items():
        folder.write(name, noted())
        if sidecar:
            folder.write(
                sidecar, takeout(sidecar) if sidecar.endswith("json") else xmp(dc_description=sidecar)
            )
    folder.write("metadata.json", takeout("The album's own"))
    folder.scan()
    assert descriptions(folder) == sidecars


def test_a_sidecar_that_comes_changes_breaks_or_goes_is_noticed_and_no_model_runs(folder, caplog):
    folder.write("a.jpg", noted(ImageDescription="Own"))
    folder.scan()
    folder.say("a.jpg", "Rex")
    for content, description in (
        (xmp(dc_description="One"), "One"),
        (xmp(dc_description="Two"), "Two"),
        (b"<", "Own"),
    ):
        folder.write("a.xmp", content)
        assert +folder.scan().outcomes == {"updated": 1} and not folder.library.added
        assert descriptions(folder) == {"a.jpg": description}
        assert len(listed(folder.store, {"description": description.lower()})) == 1
    assert "a.xmp is passed over" in caplog.text and not +folder.scan().outcomes
    folder.write("b.xmp", xmp(dc_description="Moved"))
    (folder / "a.jpg").rename(folder / "b.jpg")
    assert folder.scan().outcomes["moved"] == 1 and descriptions(folder) == {"b.jpg": "Moved"}
    (folder / "b.xmp").unlink()
    folder.scan()
    assert (descriptions(folder), folder.texts()) == ({"b.jpg": "Own"}, {"b.jpg": "Rex"})


def test_a_date_from_a_name_outlasts_a_rename(folder):
    folder.write("IMG-20210509-WA0007.jpg", noted())
    folder.scan()
    (folder / "IMG-20210509-WA0007.jpg").rename(folder / "Granny.jpg")
    folder.scan()
    assert folder.photos()["Granny.jpg"].taken == "2021-05-09T00:00:00"


def test_a_raw_file_and_its_jpeg_are_one_photo_whichever_is_there(folder, photos):
    cat = opened(photos["cat"]).resize((600, 400))
    folder.write("a.DNG", dng(cat, cat))
    folder.write("a.DNG.xmp", xmp(dc_description="On the wall"))
    folder.scan()
    folder.say("a.DNG", "Miso")
    folder.write("a.jpg", photos["dog"])
    folder.scan()
    assert (folder.texts(), descriptions(folder)) == ({"a.jpg": "Miso"}, {"a.jpg": "On the wall"})
    assert folder.photos()["a.jpg"].file.raw == str(folder / "a.DNG") and not +folder.scan().outcomes
    shutil.move(folder / "a.jpg", folder.root.parent)
    folder.scan()
    assert (folder.texts(), folder.aside()) == ({"a.DNG": "Miso"}, [])


def test_a_folder_from_the_first_release_gains_its_details_with_no_new_analysis(tmp_path, database_url):
    (path := tmp_path / "Pictures/DSC04417.jpg").parent.mkdir()
    path.write_bytes(noted(position=LISBON))
    path.with_suffix(".xmp").write_bytes(
        xmp(dc_subject=["Trams"], ext_PersonInImage=["Ann Lee"], xmp_Rating=4)
    )
    store_as_released(tmp_path, database_url, [path])
    with closing(Database(tmp_path, database_url)) as database:
        folder = Folder(path.parent, Store(database))
        assert +folder.scan().outcomes == {"unchanged": 1} and not folder.library.added
        held = {"place": "portugal", "place.town": "LISBON", "keywords": "trams", "people": "Ann"}
        ranges = {"rating": {"gte": 4}, "place.latitude": {"gt": 38, "lt": 39}, "title": {"exists": False}}
        assert len(listed(folder.store, held | ranges)) == 1
        assert listed(folder.store, {"place": {"exists": False}}) == []
