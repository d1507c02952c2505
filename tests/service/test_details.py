"""What a picture file, its sidecars and its name say of it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from noted_files import LISBON, PARIS, SYDNEY, dng, noted, takeout, xmp
from PIL import Image
from pydantic import TypeAdapter
from stored_photos import PHOTO

from scenewise.cli.sidecar import write_sidecar
from scenewise.domain.dates import check_taken
from scenewise.domain.details import Details, Place
from scenewise.errors import InvalidRequest
from scenewise.library.analysis import make_preview
from scenewise.library.details import details_of_upload
from scenewise.places.gazetteer import locate, places_called
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import decode

MAY = "2021-05-09T16:45:00"
needs_exiftool = pytest.mark.skipif(
    not shutil.which("exiftool"), reason="needs exiftool: install libimage-exiftool-perl"
)


def read(image=None, name="", sidecar=None):
    return details_of_upload(image or noted(), [name], sidecar)


def exiftool(path, *arguments):
    subprocess.run(["exiftool", "-q", "-overwrite_original", *arguments, path], check=True)
    return path.read_bytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_format_gives_its_exif_and_its_xmp(kind):
    packet = xmp(
        dc_title=["Tram 28"], dc_subject=["trams", "里斯本"], ext_PersonInImage=["Zoë"], xmp_Rating=4
    )
    details = read(noted(None, kind, packet, LISBON, DateTimeOriginal="2021:05:09 16:45:00"))
    assert details == Details(
        taken=MAY,
        title="Tram 28",
        keywords=("trams", "里斯本"),
        people=("Zoë",),
        rating=4,
        place=details.place,
    )
    assert (details.place.town, details.place.country) == ("Lisbon", "Portugal")


@needs_exiftool
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "-IPTC:ObjectName=Café -IPTC:Caption-Abstract=Zoë’s -IPTC:Keywords=a -IPTC:Keywords=b",  # noqa: RUF001
            {"title": "Café", "description": "Zoë\u2019s", "keywords": ("a", "b")},
        ),
        ("-IPTC:CodedCharacterSet=UTF8 -IPTC:Keywords=海", {"keywords": ("海",)}),
        ("-IPTC:DateCreated=2021:05:09 -IPTC:TimeCreated=16:45:00+02:00", {"taken": MAY}),
        ("-IPTC:City=Oban -IPTC:Country-PrimaryLocationName=UK", {"place": Place(town="Oban", country="UK")}),
        ("-EXIF:ImageDescription=Größe -EXIF:Rating=3", {"description": "Größe", "rating": 3}),
        (
            "-XPTitle=Rex -XPKeywords=dog;海 -XPComment=Wet",
            {"title": "Rex", "keywords": ("dog", "海"), "description": "Wet"},
        ),
        ("-EXIF:UserComment=海边的狗", {"description": "海边的狗"}),
        ("-EXIF:UserComment=filter:0;jpegRotation:90", {}),
        ("-XMP-mwg-rs:RegionName=Ann -XMP-MP:RegionPersonDisplayName=Bo", {"people": ("Ann", "Bo")}),
        ("-XMP-lr:HierarchicalSubject=People|Kin|Ann", {"people": ("Ann",), "keywords": ("Kin", "Ann")}),
        ("-XMP-dc:Description-de=Hund -XMP-dc:Description=Dog", {"description": "Dog"}),
        ("-XMP:Rating=0 -EXIF:Rating=5", {}),
        ("-XMP:GPSLatitude=33.8568S -XMP:GPSLongitude=151.2153E", {"place": locate(*SYDNEY).place}),
    ],
)
def test_what_exiftool_writes_is_read(tmp_path, arguments, expected):
    (path := tmp_path / "a.jpg").write_bytes(noted())
    assert read(exiftool(path, *arguments.split())) == Details(**expected)


@pytest.mark.parametrize(
    ("tags", "taken"),
    [
        ({"DateTimeOriginal": "2021-05-09 16:45:00"}, MAY),
        ({"DateTimeOriginal": "2021/05/09 16:45"}, MAY),
        ({"DateTimeOriginal": "2021: 5: 9 16:45: 0\0"}, MAY),
        ({"DateTimeOriginal": "2021-05-09T16:45:00.12+09:00"}, MAY),
        ({"DateTimeOriginal": "Sun May 09 16:45:00 2021"}, MAY),
        ({"DateTimeOriginal": "2021:05:09 24:00:07"}, "2021-05-09T00:00:00"),
        ({"DateTimeOriginal": "0000:00:00 00:00:00", "DateTimeDigitized": "2021:05:09 16:45:00"}, MAY),
        ({"DateTimeOriginal": "1970:01:01 00:00:09", "DateTime": "2021:05:09 16:45:00"}, MAY),
        ({"DateTimeOriginal": "2021:05:09 16:45:00", "packet": xmp(xmp_CreateDate="2024-01-01")}, MAY),
        (
            {"DateTime": "2024:01:01 10:00:00", "packet": xmp(photoshop_DateCreated="1985")},
            "1985-01-01T00:00:00",
        ),
        ({"DateTimeOriginal": "    :  :     :  :  "}, "2020-02-03T00:00:00"),
    ],
)
def test_the_date_comes_from_the_best_field_in_any_spelling_and_last_from_the_name(tags, taken):
    assert read(noted(**tags), "IMG-20200203-WA0007.jpg").taken == taken


@pytest.mark.parametrize(
    ("name", "taken"),
    [
        ("IMG_20210509_164500.jpg", MAY),
        ("2019/PXL_20210509_164500123.PORTRAIT.jpg", MAY),
        ("IMG20210509164500.jpg", MAY),
        ("Screenshot_2021-05-09-16-45-00-123_com.app.jpg", MAY),
        ("Screenshot 2021-05-09 at 4.45.00\u202fPM.png", MAY),
        ("Bildschirmfoto 2021-05-09 um 16.45.00.png", MAY),
        ("WhatsApp Image 2021-05-09 at 16.45.00 (1).jpeg", MAY),
        ("signal-2021-05-09-164500.jpg", MAY),
        ("FB_IMG_1620578700000.jpg", MAY),
        ("IMG-20210509-WA0007.jpg", "2021-05-09T00:00:00"),
        *((name, None) for name in ("IMG_2019.jpg", "20211345.jpg", "000020190101.jpg", "20990101.jpg")),
        *((name, None) for name in ("2021-05-09/a.jpg", "3f20210509ab4c1d9e7f.jpg", "2021050912_8e1c_o.jpg")),
    ],
)
def test_a_phones_file_name_gives_a_date_and_a_serial_number_does_not(name, taken):
    assert read(name=name).taken == taken


def test_takeouts_time_is_local_and_wins_only_where_a_person_has_corrected_it():
    said = takeout("On the allotment", position=PARIS, people=[{"name": "Ann Lee"}], favorited=True)
    assert read(sidecar=said) == Details(
        taken="2021-05-09T14:00:00",
        description="On the allotment",
        people=("Ann Lee",),
        rating=5,
        place=locate(*PARIS).place,
    )
    assert read(sidecar=takeout()) == Details(taken="2021-05-09T12:00:00")
    for camera, taken in (
        ("2021:05:09 21:00:00", "2021-05-09T21:00:00"),
        ("2001:01:01 09:00:00", "2021-05-09T12:00:00"),
    ):
        assert read(noted(DateTimeOriginal=camera), sidecar=takeout()).taken == taken


def test_a_sidecar_wins_over_the_file_and_keywords_come_from_both():
    image = noted(packet=xmp(dc_description="Old", dc_subject=["Dog"], dc_title="Kept"))
    for encoding in ("utf-8-sig", "utf-16"):
        sidecar = xmp(dc_description="New", dc_subject=["sea", "dog"]).decode().encode(encoding)
        assert read(image, sidecar=sidecar) == Details(
            title="Kept", description="New", keywords=("sea", "dog")
        )


@needs_exiftool
@pytest.mark.parametrize("is_reviewed", [False, True])
def test_our_own_machine_captions_are_not_a_persons_even_after_another_program_saves_them(
    tmp_path, is_reviewed
):
    write_sidecar(tmp_path / "a.jpg", image := noted(position=LISBON), PHOTO, is_reviewed=is_reviewed)
    sidecar, description = tmp_path / "a.jpg.xmp", PHOTO.caption if is_reviewed else None
    assert b"GPS" not in sidecar.read_bytes() and b"Exif" not in make_preview(decode(image))
    assert read(sidecar=sidecar.read_bytes()) == Details(description=description)
    saved = exiftool(sidecar, "-Rating=4", "-Subject+=Rex")
    assert read(sidecar=saved) == Details(description=description, rating=4, keywords=("Rex",))


def test_a_sidecar_that_the_first_release_wrote_says_nothing():
    packet = xmp(dc_description=["A dog."], dc_subject=["dog"])
    assert (
        read(sidecar=b'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="scenewise">%b</x:xmpmeta>' % packet)
        == Details()
    )


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        (b"<rdf", "not valid XML"),
        (b'{"a":', "cannot be read"),
        (b"hello", "neither"),
        (b"[" * 10**5, "cannot"),
    ],
    ids=range(4),
)
def test_a_broken_sidecar_is_told_the_cause(sidecar, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read(sidecar=sidecar)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(20, 700), st.integers(0, 255)), max_size=8))
def test_damaged_metadata_gives_details_that_can_be_stored(changes):
    data = bytearray(
        noted(None, "JPEG", xmp(dc_title="x" * 5000), LISBON, DateTime=MAY, ImageDescription="a")
    )
    for position, byte in changes:
        data[position] = byte
    adapter = TypeAdapter(Details)
    assert adapter.validate_json(adapter.dump_json(details := read(bytes(data)))) == details


@pytest.mark.parametrize(
    ("position", "names"),
    [
        (PARIS, ["Paris", "Île-de-France", "France"]),
        ((51.478, -0.295), ["Kew", "London", "Greater London", "England", "United Kingdom"]),
        ((40.72, -74.05), ["Jersey City", "Hudson County", "New Jersey", "United States"]),
        ((50.21, -5.48), ["St Ives", "Cornwall", "England", "United Kingdom"]),
        ((-16.8, 179.99), ["Northern", "Fiji"]),
        ((30, -40), []),
    ],
)
def test_a_position_becomes_the_town_that_people_would_name(position, names):
    assert locate(*position).place.names() == names


def test_a_position_is_kept_only_to_a_kilometre_and_no_fix_is_no_place():
    place = read(noted(position=PARIS)).place
    assert (place.latitude, place.longitude, read(noted(position=(0.0, 0.0))).place) == (48.86, 2.29, None)


def test_a_place_is_known_by_its_other_names():
    for key, name in {
        "lisboa": "Lisbon",
        "里斯本": "Lisbon",
        "munchen": "Munich",
        "uk": "United Kingdom",
    }.items():
        assert name in [place.name for place in places_called(key)]
    assert places_called("beach") == []


def test_a_date_that_is_sent_is_completed_or_refused():
    assert [check_taken(text) for text in ("2021", "2021-05-09 16:45", f"{MAY}.5Z")] == [
        "2021-01-01T00:00:00",
        MAY,
        MAY,
    ]
    for text in ("2021-02-30", "9/5/2021", "soon"):
        with pytest.raises(InvalidRequest, match="not a date"):
            check_taken(text)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("preview_size", "colour"), [((450, 300), 0), ((96, 64), 2)])
def test_a_raw_file_is_read_by_its_preview_unless_that_is_tiny(preview_size, colour):
    sensed, preview = Image.new("RGB", (1200, 800), "blue"), Image.new("RGB", preview_size, "red")
    for image in (sensed, preview):
        image.paste("white", (0, 0, image.width // 2, image.height))
    picture = decode(data := dng(sensed, preview, orientation=6))
    assert (picture.width, picture.height, read(data).taken) == (800, 1200, MAY)
    assert picture.pixels[20].min() > 200 and np.argmax(picture.pixels[200].mean(0)) == colour
    for broken in (data[:300], b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom"):
        with pytest.raises(InputError, match="cut short"):
            decode(broken)


def test_files_that_people_reported_to_other_tools(shared_data):
    def case(name, sidecar=None):
        path = Path(shared_data, "cases", name)
        return read(path.read_bytes(), name, sidecar and path.with_name(sidecar).read_bytes())

    assert case("date-with-dashes.jpg") == case("date-in-xmp.png") == Details(taken=MAY)
    assert case("camera-default-description.jpg") == Details()
    assert case("keywords-in-xmp.jpg") == Details(description="The last throw", keywords=("Sports day",))
    assert case("gps.jpg").place.names()[-2:] == ["Lisbon", "Portugal"]
    assert case("takeout.jpg", "takeout.jpg.json").place.town == "Paris"
    assert case("kodak-dc50.kdc").taken == "1997-04-23T08:00:47"
    picture = decode((shared_data / "cases/kodak-dc50.kdc").read_bytes())
    assert (picture.width, picture.height, picture.image.width) == (768, 512, 384)
