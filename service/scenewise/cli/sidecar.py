"""`caption --xmp` writes an XMP sidecar, which photo managers read beside the original."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from scenewise.domain.files import typed_file_id
from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Description
from scenewise.errors import InvalidRequest, NotFound
from scenewise.library.interface import Library, retrying
from scenewise_models.pictures.notes.embedded import Field, written_fields
from scenewise_models.pictures.notes.xmp import OWN_NAMESPACE, digest_of

_HEAD = '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="scenewise {}">\n'
"""The head holds a digest of the rest, which shows whether anybody has changed the sidecar since."""
_BODY = """ <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:Iptc4xmpCore="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
    xmlns:scenewise="{}" scenewise:MachineWritten="{}">
{}  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""
# Immich reads keywords from the last two, and not from dc:subject.
_PROPERTIES: dict[str, tuple[Field, str]] = {
    "dc:description": ("description", "Alt"),
    "Iptc4xmpCore:AltTextAccessibility": ("alt_text", "Alt"),
    "dc:subject": ("keywords", "Bag"),
    "lr:hierarchicalSubject": ("keywords", "Bag"),
    "digiKam:TagsList": ("keywords", "Seq"),
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


async def reviewed_caption(library: Library, collection: str, path: Path, data: bytes) -> str | None:
    """Return the caption that a person gave this file, or else a copy of it, in the collection."""
    content_hash = hashlib.sha256(data).hexdigest()
    with suppress(NotFound):
        if (own := await retrying(library.get, collection, typed_file_id(str(path)))).caption_edited:
            if own.content_hash != content_hash:
                raise InvalidRequest(
                    "It has changed since its caption was reviewed. Run `scenewise index` first."
                )
            return own.caption
    with suppress(NotFound):
        copies = parse_filter({"content_hash": content_hash, "caption_edited": True})
        for copy in (await retrying(library.page, collection, "newest", 1, None, copies)).images:
            return copy.caption
    return None


def write_sidecar(path: Path, data: bytes, scene: Description, *, is_reviewed: bool) -> bool:
    """Return False if a sidecar stays. An empty caption is left out, unless it marks a decorative picture.

    One that is still as it was written gives way to a reviewed caption, or to any if it has no caption.
    """
    sidecar, packet = path.with_name(f"{path.name}.xmp"), _packet(scene, written_fields(data), is_reviewed)
    names = [f"{start}.{suffix}" for start in (path.name, path.stem) for suffix in ("xmp", "XMP")]
    if existing := [other for other in map(path.with_name, names) if os.path.lexists(other)]:
        if not (_is_untouched(sidecar) and all(map(sidecar.samefile, existing))):
            return False
        if not is_reviewed and b"<rdf:Alt>" in sidecar.read_bytes():
            return False
        sidecar.unlink()
    with sidecar.open("xb") as file:
        file.write(packet)
    return True


def _packet(scene: Description, held: set[Field], is_reviewed: bool) -> bytes:
    """Fields that the photo holds itself are left out, because the sidecar would hide them."""
    labels, lines = _keywords(scene), []
    for name, (field, kind) in _PROPERTIES.items():
        texts, language = (labels, "") if field == "keywords" else ([scene.caption], ' xml:lang="x-default"')
        if (any(texts) or (is_reviewed and field == "alt_text")) and field not in held:
            items = "".join(f"<rdf:li{language}>{escape(_NOT_XML.sub(' ', text))}</rdf:li>" for text in texts)
            lines.append(f"   <{name}><rdf:{kind}>{items}</rdf:{kind}></{name}>\n")
    # A scan must not take the model's words for a person's, even once another program has saved the sidecar.
    digests = " ".join(
        map(digest_of, labels if is_reviewed or not scene.caption else [scene.caption, *labels])
    )
    return _signed(_BODY.format(OWN_NAMESPACE, digests, "".join(lines)).encode())


def _keywords(scene: Description) -> list[str]:
    """The kind "photo" is left out, because it would be a keyword of nearly every file."""
    names = [*(tag.name for tag in scene.tags), *scene.object_names()]
    return list(dict.fromkeys([*names, scene.kind] if scene.kind and scene.kind != "photo" else names))


def _signed(body: bytes) -> bytes:
    return _HEAD.format(hashlib.sha256(body).hexdigest()[:16]).encode() + body


def _is_untouched(sidecar: Path) -> bool:
    packet = sidecar.read_bytes() if sidecar.is_file() else b""
    return packet == _signed(packet.partition(b"\n")[2])
