"""Chooses the words that a caption quotes: the headline, and short lines that stand out beside it."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import mean, median

from scenewise_models.reading.layout import Box, blocks
from scenewise_models.reading.networks import Line
from scenewise_models.reading.private import without_private
from scenewise_models.reading.quoting import shortened, word_count

MAX_WORDS = 14
_SURE = 0.95
"""A quoted line's characters have this probability on average."""
_LEAST_SURE, _LEAST_SURE_BESIDE = 0.6, 0.8
"""None has less than this: in the headline, and in a line beside it."""
_FEW_LINES, _FEW_BLOCKS = 8, 4
_PROMINENT_SIZE, _PROMINENT_WIDTH = 0.05, 0.4
_STANDS_OUT = 1.25
_LEAST_SUBHEADING = 0.25
_MAX_LENGTH = 90
"""A block of lines that is longer than this many times their size is a paragraph."""
_MAX_PLAIN_TITLE = 30
_LETTERS = re.compile(r"[^\W\d_]{3}|[\u3040-\u9fff]{2}")
_OFFER = re.compile(r"\d ?%|[$€£¥]\d")
_ORNAMENTS = '"“” \u2013\u2014-_|•·*~>'
_LEADS_ON = re.compile(r"(\W|\b(a|an|and|at|by|for|from|in|of|on|our|the|to|with|your))$", re.IGNORECASE)


def prominent_words(boxes: Sequence[Box], read: Callable[[Box], Line], width: int, height: int) -> str:
    """Words over a scene are quoted only if they are large and clear, unlike a watermark or a van's side."""

    def is_large(box: Box) -> bool:
        return min(box.size / _PROMINENT_SIZE, box.width / _PROMINENT_WIDTH) > min(width, height)

    def is_cut_off(box: Box) -> bool:
        return abs(box.x - width / 2) + box.width / 2 > width / 2 - box.size / 4

    large = [read(box) for box in boxes if is_large(box) and not is_cut_off(box)]
    words = main_words(boxes, read) if large and all(line.least > _SURE for line in large) else ""
    return words if any(line.text.strip(_ORNAMENTS + ".") in words for line in large) else ""


def main_words(boxes: Sequence[Box], read: Callable[[Box], Line]) -> str:
    """Only the lines that it may quote are read."""
    level = [box for box in boxes if not box.is_vertical and box.width > 1.2 * box.height]
    if not level:
        return ""
    found = blocks(level)
    is_busy = len(boxes) > _FEW_LINES or len(found) > _FEW_BLOCKS
    least = _STANDS_OUT * median(box.size for box in level) if is_busy else 0
    top, bottom = min(box.y for box in level), max(box.y for box in level)
    first, widest = found[0][0], max(box.width for box in found[0])
    if len(found[0]) > 3 and first.width < min(0.9 * widest, _MAX_PLAIN_TITLE * first.size):
        found[0] = [first]  # A receipt or a list has its title in the same print as the rest.
    short = [block for block in found if sum(box.width for box in block) < _MAX_LENGTH * _size(block)]

    def depth(block: list[Box]) -> float:
        return (block[0].y - top) / (bottom - top + 1)

    def prominence(block: list[Box]) -> float:
        return _size(block) * (1 - (0.4 if is_busy else 0.1) * depth(block))

    def has_words(block: list[Box]) -> bool:
        text = " ".join(read(box).text for box in block)
        return bool(_LETTERS.search(text) or (_OFFER.search(text) and not is_busy))

    headline = next(filter(has_words, sorted(short, key=prominence, reverse=True)[:4]), None)
    # Among much text, a headline must stand out more the lower down it is.
    if not headline or (_size(headline) < least * (1 + depth(headline)) and not _is_title(headline, level)):
        return ""
    quote = without_private(_words(headline, read, _LEAST_SURE))
    least, place = max(least, _LEAST_SUBHEADING * _size(headline)), short.index(headline)
    for block in short[max(0, place - 1) : place + 2] if quote else []:
        is_first = block[-1].is_above(headline[0], 1.5)
        is_beside = (is_first or headline[-1].is_above(block[0], 1.5)) and not block[0].is_like(headline[0])
        if is_beside and _size(block) > least and not _is_in_a_table(block, level) and has_words(block):
            words = _words(block, read, _LEAST_SURE_BESIDE)
            joined = _joined(words, quote) if is_first else _joined(quote, words)
            if words and joined == without_private(joined) and word_count(joined) <= MAX_WORDS:
                quote = joined
    return shortened(quote, MAX_WORDS) if _LETTERS.search(quote) or _OFFER.search(quote) else ""


def _size(block: list[Box]) -> float:
    return mean(box.size for box in block)


def _is_title(block: list[Box], boxes: Sequence[Box]) -> bool:
    """A title need not be large if it stands alone at the top, unlike a bar of menus."""
    return all(box is block[0] or box.y > block[0].y + block[0].height / 2 for box in boxes)


def _is_in_a_table(block: list[Box], boxes: Sequence[Box]) -> bool:
    return any(box not in block and abs(block[0].offset(box)[1]) < block[0].size / 2 for box in boxes)


def _words(block: list[Box], read: Callable[[Box], Line], least: float) -> str:
    """Returns nothing if any part is in doubt, since the rest alone could say the opposite."""
    if any(line.score < _SURE or line.least < least for line in map(read, block)):
        return ""
    if any("=" in read(box).text for box in block):  # A formula goes on above and below its line.
        return ""
    words, widest = read(block[0]).text, max(box.width for box in block)
    for last, box in pairwise(block):
        text = read(box).text
        # A line that had room for the next word was ended on purpose.
        had_room = last.width + box.width * (len(text.split()[0]) + 2) / len(text) < widest
        words = _joined(words, text) if had_room and not last.is_before(box) else f"{words} {text}"
    return re.sub('["“”]', "'", words.strip(_ORNAMENTS))


def _joined(first: str, second: str) -> str:
    return f"{first} {second}" if _LEADS_ON.search(first) else f"{first}, {second}"
