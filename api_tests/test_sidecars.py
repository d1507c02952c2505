"""`scenewise caption --xmp`, as exiftool reads its sidecars."""

import io
import json
import shutil
import subprocess

import pytest
from PIL import ExifTags, Image

from scenewise.cli import main
from scenewise.domain.files import file_id
from scenewise_models.pictures.notes.embedded import written_fields

REVIEWED = 'Rex & "Miso" <3 \x01在海边'


def picture(format="JPEG", xmp=None, iptc=b"", **tags):
    (exif := Image.Exif()).update({ExifTags.Base[name]: value for name, value in tags.items()})
    spaces = {"rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "d": "http://purl.org/dc/elements/1.1/"}
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in spaces.items())
    packet = {"xmp": f"<rdf:RDF {declared}><rdf:Description{xmp}</rdf:Description></rdf:RDF>".encode()}
    resource = b"Photoshop 3.0\x008BIM\x04\x04\x00\x00" + len(iptc).to_bytes(4) + iptc
    segment = {"extra": b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource}
    options = (packet if xmp else {}) | (segment if iptc else {})
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), format, exif=exif, **options)
    return file.getvalue()


def described(text):
    return f"><d:description><rdf:Alt><rdf:li>{text}</rdf:li></rdf:Alt></d:description>"


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ({"ImageDescription": "OLYMPUS DIGITAL CAMERA         \0"}, set()),
        ({"ImageDescription": "SONY DSC"}, set()),
        ({"ImageDescription": "DCIM\\100GOPRO\\GOPR0042.JPG"}, set()),
        ({"ImageDescription": "<KENOX S1050 / Samsung S1050>"}, set()),
        ({"ImageDescription": "FinePix S2", "Make": "FUJIFILM", "Model": "FinePix S2"}, set()),
        ({"ImageDescription": " " * 31}, set()),
        ({"ImageDescription": "Our digital camera"}, {"description"}),
        ({"xmp": described("") + "<d:subject><rdf:Bag/></d:subject>"}, set()),
        ({"xmp": described("OLYMPUS DIGITAL CAMERA")}, set()),
        ({"xmp": described("海"), "format": "WEBP"}, {"description"}),
        ({"xmp": ' d:description="Rex">'}, {"description"}),
        ({"xmp": "><d:subject><rdf:Bag><rdf:li>sea</rdf:li></rdf:Bag></d:subject>"}, {"keywords"}),
        ({"xmp": "><broken", "ImageDescription": "Rex"}, {"description"}),
        ({"iptc": b"\x1c\x02\x78\x00\x01 \x1c\x02\x19\x00\x03sea\x1c\x02\x19\x00\x03sun"}, {"keywords"}),
    ],
)
def test_only_a_persons_words_count_as_written(options, fields):
    assert written_fields(picture(**options)) == fields


@pytest.fixture
def run(server, request):
    def run(*arguments):
        main([*map(str, arguments), "--url", server.url, "--collection", request.node.name])

    def review(path, caption):
        photo = f"/v1/collections/{request.node.name}/images/{file_id(str(path))}"
        server.http.patch(photo, json={"caption": caption}).raise_for_status()

    run.review = review
    return run


def test_a_reviewed_caption_replaces_only_a_sidecar_that_nobody_has_changed(run, tmp_path, photos, capsys):
    dog, cat, copy = (tmp_path / f"{name}.jpg" for name in ("dog", "cat", "copy"))
    dog.write_bytes(photos["dog"])
    cat.write_bytes(photos["cat"])
    run("caption", dog, cat, "--xmp", "--min-confidence", 0)
    mine = (sidecar := tmp_path / "cat.jpg.xmp").read_text().replace("cat", "kitten")
    sidecar.write_text(mine)
    run("index", tmp_path)
    run.review(dog, "Rex")
    run.review(cat, "Miso")
    shutil.copy(dog, copy)
    run("caption", dog, cat, copy, "--xmp")
    assert all(">Rex<" in (tmp_path / f"{name}.jpg.xmp").read_text() for name in ("dog", "copy"))
    assert sidecar.read_text() == mine and f"{dog}\tRex\n" in capsys.readouterr().out

    run.review(dog, "")
    run("caption", dog, "--xmp")
    decorative = (tmp_path / "dog.jpg.xmp").read_text()
    assert '"x-default"></rdf:li>' in decorative and "<dc:description>" not in decorative

    dog.write_bytes(photos["car"])
    with pytest.raises(SystemExit):
        run("caption", dog, "--xmp")
    assert "Run `scenewise index` first" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool: install libimage-exiftool-perl")
def test_exiftool_reads_the_caption_and_the_keywords_that_immich_asks_it_for(run, tmp_path, photos):
    (exif := Image.Exif())[ExifTags.Base.ImageDescription] = "OLYMPUS DIGITAL CAMERA"
    Image.open(io.BytesIO(photos["dog"])).save(dog := tmp_path / "dog.jpg", exif=exif)
    run("index", tmp_path)
    run.review(dog, REVIEWED)
    run("caption", dog, "--xmp")
    (tags,) = json.loads(
        subprocess.check_output(["exiftool", "-json", "-struct", "-validate", "-all", f"{dog}.xmp"])
    )
    assert tags["Description"] == tags["AltTextAccessibility"] == REVIEWED.replace("\x01", " ")
    assert tags["Subject"] == tags["TagsList"] == tags["HierarchicalSubject"] and tags["TagsList"]
    assert tags["Validate"] == "OK"
