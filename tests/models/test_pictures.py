import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw, ImageOps

from scenewise_models.errors import InputError
from scenewise_models.pictures import flattening
from scenewise_models.pictures.decoding import PIXELS_ONLY, decode
from scenewise_models.pictures.memory import MemoryBudget
from scenewise_models.pictures.opening import open_picture
from scenewise_models.pictures.stripping import stripped_jpeg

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
        options["enc_params"] = {"preset": "ultrafast"}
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


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def with_chunks(png, *chunks, at=33):
    """The default place is straight after the header."""
    return png[:at] + b"".join(chunks) + png[at:]


XMP = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'>" + b" " * 3_000_000 + b"</x:xmpmeta>"
BULKY_CHUNKS = {
    "long zTXt": lambda: [chunk(b"zTXt", b"history\0\0" + zlib.compress(XMP))],
    "zTXt past any limit": lambda: [chunk(b"zTXt", b"history\0\0" + zlib.compress(bytes(70_000_000), 1))],
    "many zTXt": lambda: [chunk(b"zTXt", b"layer\0\0" + zlib.compress(bytes(1_000_000)))] * 70,
    "long tEXt": lambda: [chunk(b"tEXt", b"workflow\0" + b"a" * 70_000_000)],
    "unknown compression": lambda: [chunk(b"zTXt", b"note\0\7nonsense")],
    "wrong checksum": lambda: [chunk(b"tEXt", b"note\0edited")[:-4] + bytes(4)],
}


@pytest.mark.parametrize("chunks", BULKY_CHUNKS)
def test_no_text_before_or_after_its_pixels_spoils_a_png(photo, chunks):
    png, extra = encode(photo, "PNG"), BULKY_CHUNKS[chunks]()
    for at in (33, len(png) - 12):
        assert np.array_equal(decode(with_chunks(png, *extra, at=at)).pixels, squash(photo))


def test_a_pngs_large_compressed_xmp_is_still_read(photo):
    packed = chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP))
    assert open_picture(with_chunks(encode(photo, "PNG"), packed)).info["xmp"] == XMP


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_large_profile_is_applied_beside_large_xmp(kind):
    profile = struct.pack(">I", 2_000_000) + display_p3()[4:].ljust(2_000_000 - 4, b"\0")
    xmp = {} if kind == "JPEG" else {"xmp": XMP}
    data = encode(Image.new("RGB", (64, 64), (234, 51, 35)), kind, icc_profile=profile, quality=95, **xmp)
    assert decode(data).pixels[0, 0].tolist() == pytest.approx([255, 0, 0], abs=12)


def tiff_of(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("odd", [1.02, 1e6, -5, np.nan, np.inf, -np.inf, 3.4e38, -3.4e38])
def test_an_odd_float_changes_no_other_pixel(photo, white, odd):
    grey = np.asarray(photo.convert("L"))
    values = grey.astype(np.float32) * (white / 255)
    values[0, 0] = odd * white if abs(odd) < 1e7 else odd
    assert np.array_equal(np.asarray(decode(tiff_of(values)).image)[1:, :, 0], grey[1:])


@pytest.mark.parametrize("mark", [1.1, np.nan, -9999, -3.4e38])
def test_a_band_of_overshoot_or_of_missing_data_leaves_the_rest_alone(photo, mark):
    grey = np.asarray(photo.convert("L"))
    values = grey.astype(np.float32) / 255
    values[:50] = mark
    shown = np.asarray(decode(tiff_of(values)).image)[..., 0]
    assert np.array_equal(shown[50:], grey[50:]) and (shown[:50] == (255 if mark > 0 else 0)).all()


def test_a_hot_pixel_does_not_darken_a_12_bit_picture(photo):
    values = (deepened(photo.convert("L")) >> 4).copy()
    values[9, 9] = 65535
    assert distance(decode(tiff_of(values)).pixels, squash(photo.convert("L"))) < 1


@pytest.mark.parametrize("peak", [1e-6, 4, 1e9])
def test_floats_on_any_scale_can_be_seen(peak):
    ramp = np.asarray(Image.linear_gradient("L"))
    shown = decode(tiff_of(ramp.astype(np.float32) * (peak / 255))).image
    assert np.abs(np.asarray(shown, int)[..., 0] - ramp).max() <= 1


@pytest.mark.parametrize(
    ("mode", "dtype", "options"),
    [
        ("L", "f8", {}),
        ("L", "f2", {"bigtiff": True}),
        ("L", "f4", {"bigtiff": True, "byteorder": ">"}),
        ("RGB", "f4", {"photometric": "rgb", "compression": "zlib"}),
        ("RGB", "f4", {"photometric": "rgb", "planarconfig": "separate"}),
        ("RGBA", "f2", {"photometric": "rgb", "tile": (64, 64), "byteorder": ">"}),
    ],
)
def test_floats_of_any_width_and_in_colour_are_read_upright(photo, mode, dtype, options):
    values = (np.asarray(photo.convert(mode).transpose(STORED_AS[6])) / 255).astype(dtype)
    values = np.moveaxis(values, 2, 0) if "planarconfig" in options else values
    picture = decode(tiff_of(values, extratags=[(ORIENTATION, "H", 1, 6)], **options))
    assert (picture.width, picture.height) == photo.size
    assert distance(picture.pixels, squash(photo.convert(mode))) < 0.5


def rings(*colours):
    layer = Image.new("RGBA", (200 * len(colours), 200))
    for n, colour in enumerate(colours):
        ImageDraw.Draw(layer).ellipse((200 * n + 20, 20, 200 * n + 180, 180), outline=colour, width=12)
    return layer


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("colours", [["white"], ["black"], ["#f4f4f4", "white", "black"], ["#ffffff80"]])
def test_shapes_of_any_shade_on_transparency_can_be_seen(kind, colours):
    shown = decode(encode(rings(*colours), kind), 600).image.convert("L")
    for n in range(len(colours)):
        assert abs(shown.getpixel((200 * n + 26, 100)) - shown.getpixel((200 * n + 100, 100))) > 70


def test_a_white_page_with_clear_corners_and_an_outlined_white_shape_stay_on_white():
    page, shape = Image.new("RGBA", (300, 200)), Image.new("RGBA", (300, 200))
    ImageDraw.Draw(page).rounded_rectangle((0, 0, 299, 199), 20, "white")
    ImageDraw.Draw(page).text((40, 40), "Dear Sam", "black")
    ImageDraw.Draw(shape).ellipse((50, 20, 250, 180), "white", "black", 3)
    for layer in (page, shape):
        assert decode(encode(layer, "PNG")).pixels[0, 0].tolist() == [255] * 3


def in_hdr(photo, curve):
    """Encode a photo in BT.2020 with its white at 203 cd/m², by the formulas of ITU-R BT.2100."""
    srgb = np.asarray(photo) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    light = 203 * linear @ [[0.6274, 0.0691, 0.0164], [0.3293, 0.9195, 0.088], [0.0433, 0.0114, 0.8956]]
    if curve == "PQ":
        power = (light / 10_000) ** (2610 / 16384)
        return ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    luminance = np.maximum(light @ [0.2627, 0.678, 0.0593] / 1000, 1e-9)[..., None]
    scene = light / 1000 * luminance ** (-1 / 6)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def hdr_file(signal, curve, kind):
    code, image = {"PQ": 16, "HLG": 18}[curve], Image.fromarray(np.rint(255 * signal).astype(np.uint8))
    if kind == "HEIF":
        heif = pillow_heif.from_bytes("RGB;16", image.size, np.rint(65535 * signal).astype("u2").tobytes())
        heif.save(file := io.BytesIO(), quality=90, color_primaries=9, transfer_characteristics=code)
        return file.getvalue()
    if kind == "AVIF":
        return encode(image, kind, quality=90).replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0" + bytes([code]))
    if kind == "PNG":
        return with_chunks(encode(image, kind), chunk(b"cICP", bytes([9, code, 0, 1])))
    return encode(image, kind, icc_profile=display_p3() + b"cicp\0\0\0\0" + bytes([9, code, 0, 1]))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG", "TIFF"])
@pytest.mark.parametrize("curve", ["PQ", "HLG"])
def test_an_hdr_photo_looks_like_its_ordinary_twin(photo, curve, kind):
    assert distance(decode(hdr_file(in_hdr(photo, curve), curve, kind)).pixels, squash(photo)) < 3


@pytest.mark.parametrize(("curve", "paper"), [("PQ", 148), ("HLG", 191)])
def test_hdr_white_is_light_and_highlights_are_lighter_still(curve, paper):
    ramp = np.asarray(Image.linear_gradient("L").convert("RGB")) / 255
    shown = np.asarray(decode(hdr_file(ramp, curve, "PNG")).image, int)[:, 0, 1]
    assert shown[0] == 0 and 225 < shown[paper] < shown[paper + 20] < shown[255]
    assert (np.diff(shown) >= 0).all()


def test_a_heics_thumbnail_stands_in_only_where_it_is_large_enough(photo):
    data = encode(photo.resize((1200, 800)), "HEIF", thumbnails=[360, 600])
    pictures = {side: decode(data, side) for side in (224, 448, 1024, 4000)}
    assert [picture.image.width for picture in pictures.values()] == [224, 448, 1024, 1200]
    heif = pillow_heif.open_heif(data)[0]
    small, medium = sorted((heif.get_thumbnail(n).to_pillow() for n in range(2)), key=lambda one: one.width)
    assert all(np.array_equal(picture.pixels, squash(small)) for picture in pictures.values())
    for side, source in ((224, small), (448, medium), (1024, heif.to_pillow())):
        image = pictures[side].image
        assert image.tobytes() == source.resize(image.size, Image.Resampling.BILINEAR).tobytes()
    assert decode(data, 4000, MemoryBudget(16)).image.width == 360  # The whole would not fit.


def test_a_jpegs_pixels_do_not_depend_on_a_smaller_side(photo):
    data = encode(photo.resize((1800, 1200)), "JPEG")
    assert np.array_equal(decode(data, 224).pixels, decode(data).pixels)


def with_compression(tiff, code):
    entry = struct.pack("<HHI", 259, 3, 1)
    at = tiff.index(entry) + len(entry)
    return tiff[:at] + struct.pack("<H", code) + tiff[at + 2 :]


VARIANTS = {
    "12-bit JPEG": lambda image: encode(image, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    "JPEG XL in a TIFF": lambda image: with_compression(encode(image, "TIFF"), 50002),
    "WebP in a TIFF": lambda image: with_compression(encode(image, "TIFF"), 50001),
    "float CMYK TIFF": lambda _: tiff_of(np.zeros((8, 8, 4), "f4"), photometric="separated"),
    "PNG in a BMP": lambda image: (bmp := encode(image, "BMP"))[:30] + b"\5" + bmp[31:],
    "PNG for iOS": lambda image: with_chunks(encode(image, "PNG"), chunk(b"CgBI", b"P\0 \2"), at=8),
    "AV1 in a HEIC": lambda image: encode(image, "AVIF").replace(b"avif", b"heic"),
    "another codec in a HEIF": lambda image: encode(image, "HEIF").replace(b"hvc1", b"lhv1"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_that_the_decoder_lacks_is_not_called_damaged(photo, variant):
    with pytest.raises(InputError, match="This variant of the format cannot be read"):
        decode(VARIANTS[variant](photo))


def test_a_picture_too_large_to_convert_whole_is_converted_in_bands(photo, monkeypatch):
    layer = photo.resize((1500, 1001)).convert("RGBA")
    layer.putalpha(Image.radial_gradient("L").resize(layer.size))
    files = [encode(one, "TIFF") for one in (layer, layer.convert("F"), layer.convert("P"))]
    whole = [decode(data) for data in files]
    monkeypatch.setattr(flattening, "MAX_FLATTENED_PIXELS", 400_000)
    monkeypatch.setattr(flattening, "_BAND_PIXELS", 100_000)
    for expected, banded in zip(whole, map(decode, files), strict=True):
        assert (banded.width, banded.height, banded.image.size) == (1500, 1001, expected.image.size)
        assert 0 < distance(banded.pixels, expected.pixels) < 0.5


MEASURE = r"""
import pathlib, re, sys
from scenewise_models.pictures import decoding, memory
status = lambda name: 1024 * int(re.search(name + r":\s*(\d+)", open("/proc/self/status").read())[1])
class Budget(memory.MemoryBudget):
    def reserve(self, needed):
        print(needed)
        return super().reserve(needed)
data, before = pathlib.Path(sys.argv[1]).read_bytes(), status("VmRSS")
decoding.decode(data, budget=Budget())
print(status("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to read the peak memory from /proc")
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
        ("PNG", "RGBA", {"compress_level": 1}),
        ("WEBP", "RGB", {"method": 0}),
        ("AVIF", "RGB", {"speed": 10}),
        ("HEIF", "RGB", {}),
        ("TIFF", "RGB", {"compression": "packbits", "strip_size": 2**30}),
        ("TIFF", "F", {"compression": "packbits"}),
    ],
)
def test_decoding_takes_no_more_memory_than_it_reserves(kind, mode, options, tmp_path):
    (tmp_path / "file").write_bytes(encode(Image.new(mode, (3000, 2400)), kind, **options))
    reserved, peak = map(
        int, subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "file"]).split()
    )
    assert reserved / 2 < peak < reserved + 15_000_000  # A decoder's code and tables are loaded once.


def test_the_drawn_cases_are_read_rightly(shared_data):
    def grey(name):
        return decode((shared_data / "cases" / name).read_bytes()).pixels.mean(2)

    for name in ("long-text-chunk.png", "float-just-over-one.tif", "white-on-transparent.png"):
        assert grey(name).std() > 20, name
    assert grey("hdr-pq.heic")[:, :100].max() < 60 and grey("hdr-pq.heic")[:, 124:].min() > 180
    with pytest.raises(InputError, match="SCENEWISE_DECODING_MB"):
        grey("130-megapixels.webp")


def test_the_pixels_are_the_same_when_no_image_is_asked_for(photos):
    assert np.array_equal(decode(photos["cat"], PIXELS_ONLY).pixels, decode(photos["cat"]).pixels)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"keep_rgb": True}]
)
def test_a_stripped_jpeg_has_the_same_pixels_and_none_of_the_metadata(photos, mode, options):
    image, exif = decode(photos["cat"], 96).image.convert(mode), Image.Exif()
    exif[0x010E], profile = "secret", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    notes = {"exif": exif, "comment": b"secret \xff\xd9", "xmp": b"<secret/>", "icc_profile": profile}
    data = encode(image, "JPEG", **notes, **options) + encode(image, "JPEG", comment="secret")
    stripped = stripped_jpeg(data)
    assert b"secret" not in stripped and profile in stripped
    assert np.array_equal(decode(stripped).image, decode(data).image)


def test_only_a_whole_jpeg_that_is_stored_upright_is_stripped():
    image, exif = Image.new("RGB", (20, 10)), Image.Exif()
    exif[ORIENTATION] = 6
    others = encode(image, "JPEG", exif=exif), encode(image, "JPEG")[:-2], encode(image, "PNG")
    assert list(map(stripped_jpeg, others)) == [None] * 3
