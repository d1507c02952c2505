"""Puts a picture's main words into its caption. It needs no model, so a stored caption can be given them."""

import re
from dataclasses import replace

from scenewise_models.results import Caption, Scene

_QUOTE = re.compile(r' (?:that reads|labeled) "[^"]*"')
_READS, _LABELED = ("document", "logo", "screenshot"), ("chart", "diagram", "map")
_BEARER = re.compile(
    r"\b(?:sign|signpost|banner|billboard|poster|placard|plaque|logo|label|sticker|note|notice|receipt|menu"
    r"|document|letter|card|ticket|blackboard|chalkboard|whiteboard|gravestone|graffiti)"
    r"(?=\.$| (?:is|with|that|and|on|in|at|by|of|for|near|next|above|over|under|beside|outside|\w+ing)\b)"
)
"""In a photo, this is a thing that bears words, where it ends its noun phrase."""
_WORD = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]+")


def word_count(text: str) -> int:
    """Three Chinese or Japanese characters count as a word."""
    return len(_WORD.findall(text))


def can_quote(caption: str, kind: str | None) -> bool:
    return _place(caption, kind) is not None


def with_quotes(scene: Scene, max_words: int) -> Scene:
    def quote(caption: Caption) -> Caption:
        text = quoted(caption.text, scene.kind, scene.main_words, max_words)
        if not caption.attention:
            return replace(caption, text=text)
        # The decoders did not write the new words, which therefore attend to nothing.
        before = len(caption.text[: _place(caption.text, scene.kind)].split())
        added = ((0.0,) * len(scene.objects),) * (len(text.split()) - len(caption.text.split()))
        return replace(
            caption, text=text, attention=caption.attention[:before] + added + caption.attention[before:]
        )

    return replace(scene, captions=tuple(map(quote, scene.captions)))


def quoted(caption: str, kind: str | None, main_words: str, max_words: int) -> str:
    """Replaces any earlier quotation. A caption stays as it is if it has no place or no room for one."""
    caption = _QUOTE.sub("", caption)
    place, verb = _place(caption, kind), "labeled" if kind in _LABELED else "that reads"
    words = shortened(main_words, max_words - word_count(f"{caption} {verb}"))
    if place is None or not words or f" {words.lower()} sign" in caption.lower():
        return caption
    return f'{caption[:place]} {verb} "{words}"{caption[place:]}'


def shortened(words: str, room: int) -> str:
    """Cuts after a whole clause if it can. Otherwise an ellipsis shows that the words go on."""
    ends = [word.end() for word in _WORD.finditer(words)]
    if len(ends) <= room:
        return words.removesuffix(".")
    fitting = ends[: max(room, 0)]
    if clauses := [end for end in fitting if words[end - 1] in ",.!?"]:
        return words[: clauses[-1]].rstrip(",.")
    return f"{words[: fitting[-1]]}…" if len(fitting) > 2 else ""


def _place(caption: str, kind: str | None) -> int | None:
    if kind in _READS + _LABELED:
        return len(caption.removesuffix("."))
    return bearer.end() if (bearer := _BEARER.search(caption)) else None
