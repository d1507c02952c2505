"""Copies of a picture, and other pictures that look like it, are made for the benchmark of duplicates."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

Change = Callable[[Image.Image, np.random.Generator], bytes]
_TALK = "are we still on for lunch tomorrow the train leaves at I will bring keys see you there soon"


def saved(image: Image.Image, quality: int = 90, kind: str = "JPEG") -> bytes:
    image.save(file := io.BytesIO(), kind, quality=quality)
    return file.getvalue()


def resized(share: float, image: Image.Image, _: np.random.Generator) -> bytes:
    size = round(image.width * share), round(image.height * share)
    return saved(image.resize(size, Image.Resampling.LANCZOS), 80)


def cropped(area: float, image: Image.Image, random: np.random.Generator) -> bytes:
    """The part has any shape and any place, and is also made a little smaller."""
    across = random.uniform(area, 1)
    shares = np.array([across, area / across])
    corner = random.uniform(0, 1 - shares)
    part = image.crop(tuple(np.round(np.r_[corner, corner + shares] * (image.size * 2))))
    return resized(random.uniform(0.8, 1), part, random)


def shot_again(image: Image.Image, random: np.random.Generator) -> bytes:
    """Every shot has a noise of its own."""
    noise = random.normal(0, 2, (image.height, image.width, 1))
    return saved(Image.fromarray(np.clip(np.asarray(image) + noise, 0, 255).round().astype(np.uint8)))


def handheld(image: Image.Image, random: np.random.Generator) -> bytes:
    """The camera turns by up to a degree, and moves by 0.5% to 3% of the width. New edges are mirrored in."""
    margin, heading = max(image.size) // 10, random.uniform(0, 2 * np.pi)
    shift = random.uniform(0.005, 0.03) * image.width * np.array([np.cos(heading), np.sin(heading)])
    wider = Image.fromarray(np.pad(np.asarray(image), [(margin, margin)] * 2 + [(0, 0)], "reflect"))
    moved = wider.rotate(random.uniform(-1, 1), Image.Resampling.BICUBIC, translate=tuple(shift))
    return shot_again(moved.crop((margin, margin, margin + image.width, margin + image.height)), random)


def on_a_tripod(image: Image.Image, random: np.random.Generator) -> bytes:
    """Something a tenth of the picture wide, on an edge, moves by 1% of the width."""
    edges = np.asarray(image.convert("L").filter(ImageFilter.FIND_EDGES).resize((10, 10)))[1:-1, 1:-1]
    row, column = np.unravel_index(random.choice(np.argsort(edges, axis=None)[-8:]), edges.shape)
    box = np.array([column + 1, row + 1, column + 2, row + 2]) * (image.size * 2) // 10
    ImageDraw.Draw(mask := Image.new("L", image.size)).ellipse(box.tolist(), 255)
    moved = image.rotate(0, translate=(max(image.size) // 100, 0))
    return shot_again(Image.composite(moved, image, mask.filter(ImageFilter.GaussianBlur(2))), random)


COPIES: dict[str, Change] = {
    "JPEG quality 60": lambda image, _: saved(image, 60),
    "JPEG quality 30": lambda image, _: saved(image, 30),
    "WebP quality 75": lambda image, _: saved(image, 75, "WEBP"),
    "resized to 70%": partial(resized, 0.7),
    "resized to 35%": partial(resized, 0.35),
    "turned": lambda image, _: saved(image.rotate(90, expand=True)),
    "cropped to 90% of the area": partial(cropped, 0.9),
    "cropped to 70% of the area": partial(cropped, 0.7),
    "cropped to 50% of the area": partial(cropped, 0.5),
}
OTHER_SHOTS: dict[str, Change] = {
    "the next shot, handheld": handheld,
    "the next shot on a tripod, where one thing moved": on_a_tripod,
    "another exposure": lambda image, random: shot_again(ImageEnhance.Brightness(image).enhance(0.9), random),
}


def chat(seed: int, *, clock: int = 41, price: int = 18, messages: int = 9, scroll: int = 0) -> Image.Image:
    """Draw a phone's screenshot. One seed gives one conversation."""
    random, screen = np.random.default_rng(seed), Image.new("RGB", (1170, 2532), "white")
    pen = ImageDraw.Draw(screen)
    for number in range(messages):
        x, y, colour = (40, 300)[number % 2], 330 + 200 * number - scroll, ("#e5e5ea", "#9fd0ff")[number % 2]
        text = f"That is {price}.50 each" if number == 4 else " ".join(random.choice(_TALK.split(), 5))
        pen.rounded_rectangle((x, y, x + 830, y + 130), 50, colour)
        pen.text((x + 40, y + 35), text, "black", font_size=48)
    pen.rectangle((0, 0, 1170, 260), "#f6f6f6")
    pen.text((90, 45), f"9:{clock}", "black", font_size=48)
    return screen


OTHER_SCREENS: dict[str, dict[str, int]] = {
    "a screenshot with one other digit": {"price": 13},
    "a screenshot a minute later": {"clock": 42},
    "a screenshot with one more message": {"messages": 10},
    "a screenshot that is scrolled": {"scroll": 60},
}
