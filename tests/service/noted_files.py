"""Picture files and sidecars that say things, as cameras and photo managers write them."""

import io
import json

import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, PngImagePlugin

LISBON, PARIS, SYDNEY = (38.71, -9.14), (48.8584, 2.2945), (-33.8568, 151.2153)
_SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}


def xmp(**properties):
    """`dc_subject=["a"]` becomes a list, and a text becomes an attribute."""
    attributes = "".join(f' xmlns:{prefix}="{name}"' for prefix, name in _SPACES.items())
    simple, lists = "", ""
    for name, value in properties.items():
        name = name.replace("_", ":")
        if isinstance(value, list):
            lists += (
                f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{one}</rdf:li>' for one in value)}</rdf:Bag></{name}>"
            )
        else:
            simple += f' {name}="{value}"'
    return f"<rdf:RDF{attributes}><rdf:Description{simple}>{lists}</rdf:Description></rdf:RDF>".encode()


def takeout(description="", timestamp=1620561600, position=(0, 0), **more):
    where = {"latitude": position[0], "longitude": position[1]}
    when = {"timestamp": str(timestamp)}
    held = {"title": "a.jpg", "description": description, "photoTakenTime": when, "geoData": where}
    return json.dumps(held | more).encode()


def noted(image=None, kind="JPEG", packet=None, position=None, **tags):
    image = Image.open(io.BytesIO(image)) if image else Image.new("RGB", (64, 64))
    exif, file = Image.Exif(), io.BytesIO()
    inner = {name for name in tags if name in ("DateTimeOriginal", "DateTimeDigitized", "UserComment")}
    exif.update({ExifTags.Base[name]: tags[name] for name in tags.keys() - inner})
    if inner:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: tags[name] for name in inner}
    if position:
        latitude, longitude = ((abs(one), 0.0, 0.0) for one in position)
        sides = "NS"[position[0] < 0], "EW"[position[1] < 0]
        exif[ExifTags.IFD.GPSInfo] = {1: sides[0], 2: latitude, 3: sides[1], 4: longitude}
    options = {"xmp": packet} if packet else {}
    if packet and kind == "PNG":
        (texts := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet.decode())
        options = {"pnginfo": texts}
    if packet and kind == "TIFF":
        exif[ExifTags.Base.XMLPacket] = packet
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, exif=exif.tobytes(), **options)
    else:
        image.save(file, kind, exif=exif.tobytes(), **options)
    return file.getvalue()


def dng(sensed, preview, orientation=1):
    """Return a raw file whose sensor saw one image, and whose embedded JPEG shows another."""
    linear = (np.asarray(sensed.convert("RGB")) / 255) ** 2.2 * 60000
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    preview.save(jpeg := io.BytesIO(), "JPEG")
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Make"), (272, "s", 0, "Model")]
    tags += [(274, "H", 1, orientation), (36867, "s", 0, "2021:05:09 16:45:00")]
    layout = {"shape": (preview.height, preview.width, 3), "dtype": "u1", "rowsperstrip": preview.height}
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        strips = iter([jpeg.getvalue()])
        writer.write(
            strips, **layout, compression="zlib", subfiletype=1, subifds=1, extratags=tags, metadata=None
        )
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        writer.write(mosaic.astype("u2"), photometric=32803, extratags=pattern, metadata=None)
    file.seek(0)
    # tifffile has no JPEG codec of its own, so the strip is given its true compression afterwards.
    first = tifffile.TiffFile(file).pages.first.tags
    first["Compression"].overwrite(7)
    first["PhotometricInterpretation"].overwrite(6)
    return file.getvalue()
