import io
import struct
import subprocess
import sys
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import decode

ORIENTATION = 0x0112
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def encode(image, kind, **options):
    buffer = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(buffer, **options)
    else:
        image.save(buffer, kind, **options)
    return buffer.getvalue()


def squash(image):
    return np.asarray(image.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))


def distance(first, second):
    """The mean absolute difference at 32 x 32, out of 255."""
    small = [np.asarray(Image.fromarray(pixels).reduce(7), float) for pixels in (first, second)]
    return np.abs(small[0] - small[1]).mean()


@pytest.fixture(scope="module")
def read(formats_dir):
    return lambda name: decode((formats_dir / name).read_bytes())


@pytest.fixture(scope="module")
def photo(formats_dir):
    return Image.open(formats_dir / "Landscape_1.jpg").reduce(6)


def test_every_sample_file_gives_a_picture_with_content_and_no_metadata(formats_dir, read):
    names = [path.name for path in formats_dir.iterdir() if path.suffix != ".md"]
    assert len(names) == 40
    for name in names:
        picture = read(name)
        assert picture.pixels.shape == (224, 224, 3) and picture.pixels.dtype == np.uint8, name
        assert picture.pixels.std() > 5, name
        assert picture.image.mode == "RGB" and picture.image.info == {}, name
        assert max(picture.image.size) <= min(448, max(picture.width, picture.height)), name


def test_pixels_are_the_bilinear_squash_that_the_backbone_was_trained_on(photo):
    larger = photo.resize((640, 480))
    picture = decode(encode(larger, "PNG"))
    assert np.array_equal(picture.pixels, squash(larger))
    assert picture.image.size == (448, 336)


@pytest.mark.parametrize(
    ("reference", "names", "limit"),
    [
        ("Landscape_1.jpg", [f"Landscape_{n}.jpg" for n in range(2, 9)], 0.6),
        ("kimono.jpg", ["kimono.avif", "kimono.rotate90.avif", "kimono.mirror-horizontal.avif"], 1),
        ("hopper.png", ["hopper.gif", "hopper.webp", "hopper.bmp", "hopper.tif", "hopper.Lab.tif"], 2),
        ("hopper_gray.jpg", ["hopper_16bit.pgm"], 2),
        ("pil_sample_cmyk.jpg", ["tiff_strip_cmyk_jpeg.tif"], 2),
    ],
)
def test_a_file_matches_its_clean_upright_twin(read, reference, names, limit):
    twin = read(reference)
    for name in names:
        picture = read(name)
        assert (picture.width, picture.height, picture.image.size) == (
            twin.width,
            twin.height,
            twin.image.size,
        )
        assert distance(picture.pixels, twin.pixels) < limit, name


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_all_orientations_come_out_upright(photo, kind):
    small = photo.reduce(3)
    for orientation, transpose in STORED_AS.items():
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        picture = decode(encode(small.transpose(transpose), kind, exif=exif.tobytes(), quality=90))
        assert (picture.width, picture.height) == picture.image.size == small.size
        assert distance(picture.pixels, squash(small)) < 3, orientation


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_the_date_taken_is_read_unless_the_clock_was_never_set(kind):
    for text, taken in (("2024:07:14 09:30:00", datetime(2024, 7, 14, 9, 30)), ("0000:00:00 00:00:00", None)):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: text}
        assert decode(encode(Image.new("RGB", (64, 64)), kind, exif=exif.tobytes())).taken == taken


def test_broken_exif_and_a_broken_profile_are_ignored(photo):
    data = encode(photo, "PNG", exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")
    assert np.array_equal(decode(data).pixels, squash(photo))


def test_reduced_size_decoding_matches_the_full_picture(formats_dir, read):
    picture = read("Landscape_1.jpg")
    assert (picture.width, picture.height, picture.image.size) == (1800, 1200, (448, 299))
    full = squash(Image.open(formats_dir / "Landscape_1.jpg"))
    assert np.abs(picture.pixels.astype(float) - full).mean() < 1.5


def test_a_phone_heic_is_upright_and_in_srgb(formats_dir, read):
    full = pillow_heif.open_heif(formats_dir / "arrow.heic").to_pillow()
    display_p3 = io.BytesIO(full.info["icc_profile"])
    twin = ImageCms.profileToProfile(full.reduce(8), display_p3, ImageCms.createProfile("sRGB"))
    picture = read("arrow.heic")
    assert (picture.width, picture.height) == (3024, 4032)
    assert distance(picture.pixels, squash(twin)) < 2


def test_a_colour_profile_is_applied(formats_dir):
    display_p3 = pillow_heif.open_heif(formats_dir / "pug.heic").info["icc_profile"]
    srgb_red_in_p3 = Image.new("RGB", (8, 8), (234, 51, 35))
    pixel = decode(encode(srgb_red_in_p3, "PNG", icc_profile=display_p3)).pixels[0, 0]
    assert pixel.tolist() == pytest.approx([255, 0, 0], abs=4)


def test_deep_grey_keeps_its_tones(photo, read):
    grey = np.asarray(photo.convert("L"))
    for deep in (grey.astype(np.uint16) * 257, grey.astype(np.float32) / 255):
        assert np.array_equal(
            decode(encode(Image.fromarray(deep), "TIFF")).pixels, squash(photo.convert("L"))
        )
    assert read("16bit.MM.cropped.tif").image.getextrema()[0] == (73, 173)


@pytest.mark.parametrize("name", ["pil123rgba.png", "pil123p.png", "transparent.webp", "transparency.avif"])
def test_transparency_is_laid_on_white(formats_dir, read, name):
    layer = Image.open(formats_dir / name).convert("RGBA")
    twin = Image.alpha_composite(Image.new("RGBA", layer.size, "white"), layer)
    assert distance(read(name).pixels, squash(twin)) < 0.5


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "I;16"])
def test_a_transparent_colour_is_white(mode):
    clear = {"LA": {}, "RGB": {"transparency": (0, 0, 0)}}.get(mode, {"transparency": 0})
    assert decode(encode(Image.new(mode, (4, 4)), "PNG", **clear)).pixels.min() == 255


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_is_shown_by_a_frame_with_content(photo, kind):
    blank = Image.new("RGB", photo.size)
    data = encode(blank, kind, save_all=True, append_images=[photo, blank])
    assert distance(decode(data).pixels, squash(photo)) < 4


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_or_carry_a_video_but_not_be_half_there(photo, options):
    data = encode(photo, "JPEG", **options)
    for variant in (data[:-2], data[:-1], data + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 40):
        assert np.array_equal(decode(variant).pixels, decode(data).pixels)
    with pytest.raises(InputError, match="cut short"):
        decode(data[: len(data) // 2])


def test_a_cmyk_photo_keeps_its_colours(photo):
    assert distance(decode(encode(photo.convert("CMYK"), "JPEG")).pixels, squash(photo)) < 2


@pytest.mark.parametrize(
    ("size", "fitted"), [((1, 1), (1, 1)), ((30000, 20), (448, 1)), ((3, 900), (1, 448))]
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_extreme_shapes_work(size, fitted, kind):
    picture = decode(encode(Image.new("RGB", size, (200, 100, 50)), kind))
    assert ((picture.width, picture.height), picture.image.size) == (size, fitted)
    assert np.abs(picture.pixels - np.array([200, 100, 50])).max() <= 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_200_megapixel_jpeg_decodes_in_little_memory(photo, tmp_path):
    grey = ImageOps.grayscale(photo)
    grey.resize((16320, 12240), Image.Resampling.NEAREST).save(tmp_path / "huge.jpg")
    script = (
        "import sys, pathlib, re; from scenewise_models.pictures.decoding import decode;"
        "p = decode(pathlib.Path(sys.argv[1]).read_bytes());"
        r"print(p.width, p.pixels.mean(), re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    width, mean, peak_kb = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "huge.jpg"]
    ).split()
    assert int(width) == 16320
    assert float(mean) == pytest.approx(np.mean(grey), abs=1)
    assert int(peak_kb) < 120_000


def test_too_many_pixels_are_refused_from_the_header():
    jpeg = encode(Image.new("L", (8, 8)), "JPEG")
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (jpeg[:at] + struct.pack(">HH", 20000, 20000) + jpeg[at + 4 :], b"P5 20000 20000 255 "):
        with pytest.raises(InputError, match="megapixels"):
            decode(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n", "PDF"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "PostScript"),
        (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (b"\n<!DOCTYPE html><html><body><svg/>404</body></html>", "HTML"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video"),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom", "raw"),
        (encode(Image.new("RGB", (8, 8)), "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "raw"),
        (b'{"error": "not found"}', "text"),
        (bytes(64), "not a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(data, cause):
    with pytest.raises(InputError, match=f"The file is [^.]*{cause}"):
        decode(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", ["hopper.png", "hopper.gif", "hopper.webp", "hopper.tif", "kimono.avif", "pug.heic"]
)
def test_half_a_download_is_refused(formats_dir, name):
    data = (formats_dir / name).read_bytes()
    with pytest.raises(InputError, match="damaged"):
        decode(data[: len(data) // 2])


@pytest.mark.filterwarnings("ignore")
@given(
    kind=st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "PPM"]),
    at=st.integers(0, 400),
    noise=st.binary(min_size=1, max_size=4),
)
def test_a_damaged_file_gives_a_picture_or_an_input_error(photo, kind, at, noise):
    data = encode(photo.reduce(8), kind)
    try:
        picture = decode(data[:at] + noise + data[at + len(noise) :])
    except InputError:
        return
    assert picture.pixels.shape == (224, 224, 3)
