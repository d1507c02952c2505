"""What a person has already written into a picture file."""

from contextlib import suppress

from PIL import ExifTags, IptcImagePlugin

from scenewise_models.pictures.opening import open_picture

_XMP_FIELDS = ("dc:description", "Iptc4xmpCore:AltTextAccessibility", "dc:subject")
_IPTC_FIELDS = {(2, 120): "dc:description", (2, 25): "dc:subject"}


def written_fields(data: bytes) -> set[str]:
    """Returns the XMP names of the descriptive fields that are filled in. Broken metadata gives none."""
    written = set()
    with suppress(Exception):  # The decoders report bad data with many types.
        image = open_picture(data)
        exif, xmp = image.getexif(), image.info.get("xmp") or b""
        written = {name for name in _XMP_FIELDS if name.encode() in xmp}
        if str(exif.get(ExifTags.Base.ImageDescription, "")).strip(" \0"):
            written.add("dc:description")
        written |= {
            name for key, name in _IPTC_FIELDS.items() if key in (IptcImagePlugin.getiptcinfo(image) or {})
        }
    return written
