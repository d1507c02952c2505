"""`caption --draw` draws a picture's boxes, relations and caption on it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from scenewise.domain.photos import Description
from scenewise_models.pictures.decoding import decode

_SIDE, _FOOTER = 1024, 48
_COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fab", "#80ed99", "#ffa552", "#c8b6ff")
_MAX_RELATIONS = 6


def save_drawing(data: bytes, scene: Description, like: Path) -> Path:
    """Save the drawing beside `like`, under a name that is made from it and that no file has yet."""
    image = draw(data, scene)
    like.parent.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        number += 1
        path = like.with_suffix(".scene.png" if number == 1 else f".scene-{number}.png")
        with suppress(FileExistsError), path.open("xb") as file:
            image.save(file, "PNG")
            return path


def draw(data: bytes, scene: Description) -> Image.Image:
    picture = decode(data, _SIDE)
    scale = _SIDE / max(picture.width, picture.height)
    width, height = (max(1, round(side * scale)) for side in (picture.width, picture.height))
    image = ImageOps.expand(picture.image.resize((width, height)), (0, 0, 0, _FOOTER), "black")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(18)

    def label(place: tuple[float, float], text: str, colour: str, anchor: str) -> None:
        x1, y1, x2, y2 = pen.textbbox(place, text, font, anchor)
        pen.rectangle((x1 - 4, y1 - 3, x2 + 4, y2 + 3), colour)
        pen.text(place, text, "black", font, anchor)

    boxes = [scale * np.array(thing.box) for thing in scene.objects]
    for number, (thing, box) in enumerate(zip(scene.objects, boxes, strict=True)):
        colour = _COLOURS[number % len(_COLOURS)]
        pen.rectangle(box.tolist(), outline=colour, width=3)
        label((box[0] + 4, box[1] + 3), thing.label, colour, "lt")
    for relation in scene.relations[:_MAX_RELATIONS]:
        start, end = (boxes[index].reshape(2, 2).mean(0) for index in (relation.subject, relation.object))
        along = 14 * (end - start) / max(np.linalg.norm(end - start), 1)
        across = along[::-1] * (0.5, -0.5)
        pen.line([*start, *end], "white", 3)
        pen.polygon([*end, *(end - along + across), *(end - along - across)], "white")
        label(tuple((start + end) / 2), relation.predicate, "white", "mm")
    size = min(22, 20 * (image.width - 24) / pen.textlength(scene.caption, font) * 0.9)
    pen.text((12, height + _FOOTER / 2), scene.caption, "white", ImageFont.load_default(max(size, 8)), "lm")
    return image
