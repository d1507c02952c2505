"""`caption --xmp` writes an XMP sidecar, which photo managers read beside the original."""

from pathlib import Path
from xml.sax.saxutils import escape

from scenewise.domain.photos import Description
from scenewise_models.pictures.exif import written_fields

_PACKET = """<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="scenewise">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:Iptc4xmpCore="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/">
{}  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def write_sidecar(path: Path, data: bytes, scene: Description) -> bool:
    """Return False if a sidecar exists. Fields that the photo holds are left out, as they would be hidden."""
    if any(path.with_suffix(suffix).exists() for suffix in (".xmp", ".XMP")):
        return False
    caption = f'<rdf:Alt><rdf:li xml:lang="x-default">{escape(scene.caption)}</rdf:li></rdf:Alt>'
    labels = dict.fromkeys(escape(thing.label) for thing in scene.objects)
    keywords = f"<rdf:Bag>{''.join(f'<rdf:li>{label}</rdf:li>' for label in labels)}</rdf:Bag>"
    fields = {"dc:description": caption, "Iptc4xmpCore:AltTextAccessibility": caption, "dc:subject": keywords}
    held = written_fields(data)
    body = "".join(f"   <{name}>{value}</{name}>\n" for name, value in fields.items() if name not in held)
    try:
        with path.with_name(f"{path.name}.xmp").open("x", encoding="utf-8") as file:
            file.write(_PACKET.format(body))
    except FileExistsError:
        return False
    return True
