"""Pictures with text, drawn in the font that comes with Pillow."""

import io

from PIL import Image, ImageDraw, ImageFont


def drawn(size, lines, paper="white", ink="black", left=None):
    """Each line is its text, its font size and its middle's height. It is centred unless `left` is given."""
    image = Image.new("RGB", size, paper) if isinstance(paper, str) else paper.resize(size)
    for text, points, y in lines:
        place, anchor = ((size[0] / 2, y), "mm") if left is None else ((left, y), "lm")
        ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(points), anchor)
    return image


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def banner(headline="Summer sale"):
    return drawn((900, 300), [(headline, 80, 110), ("50% off until 31 August", 38, 200)], "#c2185b", "white")


def notice(small_print):
    """The small print cannot be read from a preview."""
    return drawn((1500, 700), [("Parking notice", 70, 120), (small_print, 14, 400)], left=80)
