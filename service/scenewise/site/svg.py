"""SVG is drawn by resvg, in a process of its own, since a small file can ask for endless time or memory.

resvg runs no script and fetches no URL, but it would read any file that a drawing names.
"""

import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from scenewise.errors import InvalidRequest
from scenewise.site.gaps import is_icon_sized

_SIDE = 1024
_SECONDS = 60
_NAMESPACE = "{http://www.w3.org/2000/svg}"


def is_svg(data: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<\0|\xfe\xff\0<", data) is not None


def render(source: bytes) -> bytes:
    """Return a PNG, which is large enough to read unless the drawing is an icon."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, input=source, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise InvalidRequest(f"The SVG takes more than {_SECONDS} seconds to draw.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InvalidRequest(f"The SVG cannot be drawn. {cause}".strip())
    return done.stdout


def _self_contained(source: bytes) -> ElementTree.Element:
    """Browsers load no other file for an SVG in <img> either. The parser reads no external entity."""
    root = ElementTree.fromstring(source)
    for element in root.iter():
        element.tag = element.tag if element.tag.startswith("{") else _NAMESPACE + element.tag
        for name in [name for name in element.attrib if name.rpartition("}")[2] == "href"]:
            if not re.match(r"\s*(data:image/[\w+.-]+[;,]|#[^/\\]*\Z)", element.attrib[name]):
                del element.attrib[name]
    return root


def _draw(source: bytes) -> bytes:
    from PIL import ImageFont
    from resvg_py import svg_to_bytes

    root = _self_contained(source)
    side = None if is_icon_sized(root.get("width"), root.get("height")) else _SIDE
    with tempfile.TemporaryDirectory() as folder:
        # Text would vanish on a machine with no fonts, so it falls back on the font that Pillow holds.
        font = ImageFont.load_default(10)
        assert isinstance(font, ImageFont.FreeTypeFont) and isinstance(font.path, io.BytesIO)
        (font_file := Path(folder, "fallback.ttf")).write_bytes(font.path.getvalue())
        return svg_to_bytes(
            ElementTree.tostring(root, encoding="unicode"),
            width=side,
            height=side,
            dpi=96,
            resources_dir=folder,
            font_files=[str(font_file)],
            serif_family=font.getname()[0],
        )


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_draw(sys.stdin.buffer.read()))
    except (ElementTree.ParseError, ValueError) as error:
        sys.exit(f"{str(error).capitalize()}.")
