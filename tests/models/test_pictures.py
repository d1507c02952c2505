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


def display_p3():
    """Returns the colour profile of phone photos, which is sRGB's with wider primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"r": (0.5151, 0.2412, -0.0011),
        b"g": (0.292, 0.6922, 0.0419),
        b"b": (0.1571, 0.0666, 0.7841),
    }
    for colour, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(colour + b"XYZ") + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile.replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be")))


def deepened(image):
    return np.asarray(image).astype(np.uint16) * 257


def ten_bit_heif(image):
    heif = pillow_heif.from_bytes("RGB;16", image.size, deepened(image).tobytes())
    heif.save(file := io.BytesIO(), quality=90)
    return file.getvalue()


def big_endian_tiff(grey):
    return encode(Image.frombytes("I;16B", grey.size, deepened(grey).astype(">u2").tobytes()), "TIFF")


def with_second_page(kind):
    return lambda image: encode(
        image, kind, save_all=True, append_images=[ImageOps.invert(image)], quality=90
    )


ENCODINGS = {
    "BMP": lambda image: encode(image, "BMP"),
    "PPM": lambda image: encode(image, "PPM"),
    "palette GIF": lambda image: encode(image, "GIF"),
    "palette PNG": lambda image: encode(image.quantize(), "PNG"),
    "lossy WebP": lambda image: encode(image, "WEBP"),
    "AVIF": lambda image: encode(image, "AVIF"),
    "10-bit HEIF": ten_bit_heif,
    "Lab TIFF": lambda image: encode(image.convert("LAB"), "TIFF"),
    "CMYK JPEG": lambda image: encode(image.convert("CMYK"), "JPEG"),
    "CMYK TIFF of JPEG strips": lambda image: encode(image.convert("CMYK"), "TIFF", compression="jpeg"),
    "TIFF of two pages": with_second_page("TIFF"),
    "MPO of two views": with_second_page("MPO"),
    "grey JPEG": lambda grey: encode(grey, "JPEG"),
    "grey AVIF": lambda grey: encode(grey, "AVIF", subsampling="4:0:0"),
    "grey 16-bit PGM": lambda grey: encode(Image.fromarray(deepened(grey)), "PPM"),
    "grey 16-bit PNG": lambda grey: encode(Image.fromarray(deepened(grey)), "PNG"),
    "grey big-endian TIFF": big_endian_tiff,
}


@pytest.fixture(scope="module")
def photo(photos):
    return Image.open(io.BytesIO(photos["cup"])).resize((300, 200))


def assert_has_content_and_no_metadata(picture):
    assert picture.pixels.shape == (224, 224, 3) and picture.pixels.dtype == np.uint8
    assert picture.pixels.std() > 5
    assert picture.image.mode == "RGB" and picture.image.info == {}
    assert max(picture.image.size) <= min(448, max(picture.width, picture.height))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_photo_looks_the_same_in_any_encoding(photo, encoding):
    original = photo.convert("L") if encoding.startswith("grey") else photo
    picture = decode(ENCODINGS[encoding](original))
    assert_has_content_and_no_metadata(picture)
    assert (picture.width, picture.height) == picture.image.size == original.size
    assert distance(picture.pixels, squash(original)) < 2


def test_files_from_cameras_and_other_programs_match_their_clean_upright_twins(shared_data):
    paths = [path for path in (shared_data / "formats").iterdir() if path.suffix != ".md"]
    pictures = {path.name: decode(path.read_bytes()) for path in paths}
    assert len(pictures) == 40
    for picture in pictures.values():
        assert_has_content_and_no_metadata(picture)
    for reference, names, limit in [
        ("Landscape_1.jpg", [f"Landscape_{n}.jpg" for n in range(2, 9)], 0.6),
        ("kimono.jpg", ["kimono.avif", "kimono.rotate90.avif", "kimono.mirror-horizontal.avif"], 1),
        ("hopper.png", ["hopper.gif", "hopper.webp", "hopper.bmp", "hopper.tif", "hopper.Lab.tif"], 2),
        ("hopper_gray.jpg", ["hopper_16bit.pgm"], 2),
        ("pil_sample_cmyk.jpg", ["tiff_strip_cmyk_jpeg.tif"], 2),
    ]:
        twin = pictures[reference]
        for name, picture in ((name, pictures[name]) for name in names):
            assert (picture.width, picture.height) == (twin.width, twin.height), name
            assert distance(picture.pixels, twin.pixels) < limit, name
    phone = pillow_heif.open_heif(shared_data / "formats/arrow.heic").to_pillow()
    profile = io.BytesIO(phone.info["icc_profile"])
    in_srgb = ImageCms.profileToProfile(phone.reduce(8), profile, ImageCms.createProfile("sRGB"))
    assert (pictures["arrow.heic"].width, pictures["arrow.heic"].height) == (3024, 4032)
    assert distance(pictures["arrow.heic"].pixels, squash(in_srgb)) < 2


def test_pixels_are_the_bilinear_squash_that_the_backbone_was_trained_on(photo):
    larger = photo.resize((640, 480))
    picture = decode(encode(larger, "PNG"))
    assert np.array_equal(picture.pixels, squash(larger))
    assert picture.image.size == (448, 336)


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


def test_reduced_size_decoding_matches_the_full_picture(photo):
    data = encode(photo.resize((1800, 1200)), "JPEG")
    picture = decode(data)
    assert (picture.width, picture.height, picture.image.size) == (1800, 1200, (448, 299))
    assert np.abs(picture.pixels.astype(float) - squash(Image.open(io.BytesIO(data)))).mean() < 1.5


def test_a_phone_heic_with_a_thumbnail_is_upright_and_in_srgb(photo):
    upright, exif = photo.resize((960, 640)), Image.Exif()
    exif[ORIENTATION] = 6
    in_p3 = ImageCms.profileToProfile(upright, ImageCms.createProfile("sRGB"), io.BytesIO(display_p3()))
    options = {"exif": exif.tobytes(), "icc_profile": display_p3(), "thumbnails": [480], "quality": 90}
    picture = decode(encode(in_p3.transpose(STORED_AS[6]), "HEIF", **options))
    assert (picture.width, picture.height) == upright.size
    assert distance(picture.pixels, squash(upright)) < 2 < distance(squash(in_p3), squash(upright))


def test_a_colour_profile_is_applied():
    srgb_red_in_p3 = Image.new("RGB", (8, 8), (234, 51, 35))
    pixel = decode(encode(srgb_red_in_p3, "PNG", icc_profile=display_p3())).pixels[0, 0]
    assert pixel.tolist() == pytest.approx([255, 0, 0], abs=4)


def test_deep_grey_keeps_its_tones(photo):
    grey = photo.convert("L")
    for deep in (deepened(grey), np.asarray(grey, np.float32) / 255):
        assert np.array_equal(decode(encode(Image.fromarray(deep), "TIFF")).pixels, squash(grey))
    ten_bits_in_sixteen = Image.fromarray(np.array([[291, 694]], np.uint16))
    assert decode(encode(ten_bits_in_sixteen, "TIFF")).image.getextrema()[0] == (73, 173)


@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGBA"), ("PNG", "P"), ("WEBP", "RGBA"), ("AVIF", "RGBA")]
)
def test_transparency_is_laid_on_white(photo, kind, mode):
    layer = photo.convert("RGBA")
    layer.putalpha(Image.linear_gradient("L").resize(photo.size))
    data = encode(layer.quantize() if mode == "P" else layer, kind)
    stored = Image.open(io.BytesIO(data)).convert("RGBA")
    twin = Image.alpha_composite(Image.new("RGBA", stored.size, "white"), stored)
    assert distance(decode(data).pixels, squash(twin)) < 0.5 < distance(squash(twin), squash(photo))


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


@pytest.mark.parametrize(
    ("size", "fitted"), [((1, 1), (1, 1)), ((30000, 20), (448, 1)), ((3, 900), (1, 448))]
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_extreme_shapes_work(size, fitted, kind):
    picture = decode(encode(Image.new("RGB", size, (200, 100, 50)), kind))
    assert ((picture.width, picture.height), picture.image.size) == (size, fitted)
    assert np.abs(picture.pixels - np.array([200, 100, 50])).max() <= 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to read the peak memory from /proc")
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
@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_half_a_download_is_refused(photo, kind):
    data = encode(photo, kind)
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
