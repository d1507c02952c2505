"""A picture with its boxes, relations and caption drawn on it."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from scenewise_models.pictures.decoding import decode

_SIDE, _FOOTER = 1024, 48
_COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fab", "#80ed99", "#ffa552", "#c8b6ff")
_MOST_RELATIONS = 6


def save_drawing(data: bytes, scene: dict[str, Any], like: Path) -> Path:
    """Under a name made from `like` that no file has yet."""
    image = draw(data, scene)
    like.parent.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        number = next(numbers)
        path = like.with_suffix(".scene.png" if number == 1 else f".scene-{number}.png")
        with suppress(FileExistsError), path.open("xb") as file:
            image.save(file, "PNG")
            return path


def draw(data: bytes, scene: dict[str, Any]) -> Image.Image:
    picture = decode(data, _SIDE)
    scale = _SIDE / max(picture.width, picture.height)
    shown = picture.image.resize(
        (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    )
    image = ImageOps.expand(shown, (0, 0, 0, _FOOTER), "black")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(18)

    def label(place: tuple[float, float], text: str, colour: str, anchor: str) -> None:
        x1, y1, x2, y2 = pen.textbbox(place, text, font, anchor)
        pen.rectangle((x1 - 4, y1 - 3, x2 + 4, y2 + 3), colour)
        pen.text(place, text, "black", font, anchor)

    boxes = [scale * np.array(thing["box"]) for thing in scene["objects"]]
    for number, (thing, box) in enumerate(zip(scene["objects"], boxes, strict=True)):
        colour = _COLOURS[number % len(_COLOURS)]
        pen.rectangle(box.tolist(), outline=colour, width=3)
        label((box[0] + 4, box[1] + 3), thing["label"], colour, "lt")
    for relation in scene["relations"][:_MOST_RELATIONS]:
        start, end = (boxes[relation[role]].reshape(2, 2).mean(0) for role in ("subject", "object"))
        along = 14 * (end - start) / max(np.linalg.norm(end - start), 1)
        across = along[::-1] * (0.5, -0.5)
        pen.line([*start, *end], "white", 3)
        pen.polygon([*end, *(end - along + across), *(end - along - across)], "white")
        label(tuple((start + end) / 2), relation["predicate"], "white", "mm")
    size = min(22, 20 * (image.width - 24) / pen.textlength(scene["caption"], font) * 0.9)
    pen.text(
        (12, shown.height + _FOOTER / 2),
        scene["caption"],
        "white",
        ImageFont.load_default(max(size, 8)),
        "lm",
    )
    return image
