"""XMP, which lies inside a picture file or beside it as a sidecar."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from scenewise_models.pictures.notes.dates import first_date
from scenewise_models.pictures.notes.fields import Notes, listed, plain, position_of, rating_of, written

OWN_NAMESPACE = "urn:scenewise:xmp:1/"
"""Its property `MachineWritten` holds a digest of each text that a model wrote. Other programs keep it."""
MAX_XMP_BYTES = 4_000_000

_PREFIXES = {
    "adobe:ns:meta/": "x",
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://ns.adobe.com/tiff/1.0/": "tiff",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "http://ns.adobe.com/lightroom/1.0/": "lr",
    "http://www.digikam.org/ns/1.0/": "digiKam",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "core",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "ext",
    "http://www.metadataworkinggroup.com/schemas/regions/": "mwg",
    "http://ns.microsoft.com/photo/1.2/t/Region#": "MPReg",
    "http://ns.adobe.com/xap/1.0/mm/": "xmpMM",
    OWN_NAMESPACE: "own",
}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_COORDINATE = re.compile(r"(-?\d+(?:\.\d+)?)(?:,(\d+(?:\.\d+)?))?(?:,(\d+(?:\.\d+)?))? ?([NSEW]?)")


def digest_of(text: str) -> str:
    return hashlib.sha256(plain(text).encode()).hexdigest()[:8]


def read_xmp(packet: bytes) -> Notes:
    """Raise a ValueError if the packet is not XML."""
    held = _properties(packet)

    def values(*names: str) -> list[str]:
        return [text for name in names for text in held[name]]

    def by_a_person(texts: Iterable[str]) -> list[str]:
        if held["x:xmptk"] == ["scenewise"]:  # Version 0.1.0 wrote no digests.
            return []
        return [text for text in texts if digest_of(text) not in machine_written]

    machine_written = set(" ".join(held["own:MachineWritten"]).split())
    paths = [text.split("|") for text in held["lr:hierarchicalSubject"]]
    paths += [text.split("/") for text in held["digiKam:TagsList"]]
    paths = [path for path in paths if path[0] != "darktable"]  # It notes its own doings as keywords.
    filed_as_people = [path[-1] for path in paths if len(path) > 1 and path[0].casefold() == "people"]
    steps = [step for path in paths for step in path[len(path) > 1 and _is_heading(path[0]) :]]
    return Notes(
        title=written(values("dc:title", "photoshop:Headline")),
        description=written(by_a_person(values("dc:description", "tiff:ImageDescription"))),
        alt_text=written(by_a_person(held["core:AltTextAccessibility"])),
        keywords=listed(by_a_person(held["dc:subject"] + steps)),
        people=listed(values("ext:PersonInImage", "mwg:Name", "MPReg:PersonDisplayName") + filed_as_people),
        rating=rating_of(written(held["xmp:Rating"])),
        taken=first_date(values("exif:DateTimeOriginal", "photoshop:DateCreated")),
        created=first_date(values("xmp:CreateDate", "exif:DateTimeDigitized", "dc:date")),
        modified=first_date(values("xmp:ModifyDate", "tiff:DateTime")),
        position=_position(written(held["exif:GPSLatitude"]), written(held["exif:GPSLongitude"])),
        locality=written(values("core:Location", "ext:Sublocation")),
        town=written(values("photoshop:City", "ext:City")),
        region=written(values("photoshop:State", "ext:ProvinceState")),
        country=written(values("photoshop:Country", "ext:CountryName")),
    )


def _is_heading(keyword: str) -> bool:
    """As a keyword, the top of such a tree would make every photo below it a hit for "people"."""
    return keyword.casefold() in ("people", "places", "events", "who", "where", "what")


def _properties(packet: bytes) -> defaultdict[str, list[str]]:
    """A property may be an attribute or an element, and a list or a single value."""
    if len(packet) > MAX_XMP_BYTES:
        raise ValueError(f"it is larger than {MAX_XMP_BYTES // 1_000_000} MB")
    try:
        waiting = [ElementTree.fromstring(packet if b"\0" in packet[:4] else packet.strip(b"\0 \t\r\n"))]
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not valid XML ({error})") from error
    held = defaultdict[str, list[str]](list)
    while waiting:
        element = waiting.pop()
        if (name := _short(element.tag)).startswith("xmpMM:"):  # These describe the file's ingredients.
            continue
        for attribute, text in element.items():
            held[_short(attribute)].append(text)
        if name:
            held[name] += _texts(element)
        waiting += reversed(element)
    return held


def _texts(element: Element) -> list[str]:
    items = [element, *(item for container in element for item in container)]
    items.sort(key=lambda item: item.get(_LANGUAGE) != "x-default")
    return [item.text for item in items if item.text and item.text.strip()]


def _short(name: str) -> str:
    space, _, local = name.removeprefix("{").partition("}")
    return f"{_PREFIXES[space]}:{local}" if space in _PREFIXES else ""


def _position(*coordinates: str) -> tuple[float, float] | None:
    """XMP writes 38,42.6N or 38,42,36N, and some programs write plain degrees."""
    degrees = []
    for text in coordinates:
        if not (found := _COORDINATE.fullmatch(text)):
            return None
        size = sum(abs(float(found[n + 1] or 0)) / 60**n for n in range(3))
        degrees.append(-size if found[4] in ("S", "W") or text.startswith("-") else size)
    return position_of(*degrees)
