"""Puts a picture's main words into its caption. It needs no model, so a stored caption can be given them."""

import re
from dataclasses import replace

from scenewise_models.results import Caption, Scene

_QUOTE = re.compile(r'(?: that reads| labeled|, with the words?) "[^"]*"')
_READS, _LABELED = ("document", "logo", "screenshot"), ("chart", "diagram", "map")
_FULL_OF_LABELS = ("screenshot", *_LABELED)
"""In these, a lone word is more often a button or a label than a title."""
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


def is_about_text(caption: str, kind: str | None) -> bool:
    """Tells a graphic, or a photo of a thing such as a sign, from a scene that only has words in it."""
    return kind in _READS + _LABELED or bool(_BEARER.search(_QUOTE.sub("", caption)))


def with_quotes(scene: Scene, max_words: int) -> Scene:
    def quote(caption: Caption) -> Caption:
        text = quoted(caption.text, scene.kind, scene.main_words, max_words)
        if not caption.attention:
            return replace(caption, text=text)
        # The decoders did not write the new words, which therefore attend to nothing.
        before = len(caption.text[: _place(caption.text, scene.kind)[0]].split())
        added = ((0.0,) * len(scene.objects),) * (len(text.split()) - len(caption.text.split()))
        attention = caption.attention[:before] + added + caption.attention[before:]
        return replace(caption, text=text, attention=attention)

    return replace(scene, captions=tuple(map(quote, scene.captions)))


def quoted(caption: str, kind: str | None, main_words: str, max_words: int) -> str:
    """Replaces any earlier quotation. A caption stays as it is if it has no room for one."""
    caption = _QUOTE.sub("", caption)
    place, link = _place(caption, kind)
    words = shortened(main_words, max_words - word_count(caption + link))
    is_said_already = f" {words.lower()} sign" in caption.lower()
    if is_said_already or word_count(words) < (2 if kind in _FULL_OF_LABELS else 1):
        return caption
    link = link.replace("words", "word") if word_count(words) == 1 else link
    return f'{caption[:place]}{link} "{words}"{caption[place:]}'


def shortened(words: str, room: int) -> str:
    """Cuts after a whole clause if it can. Otherwise an ellipsis shows that the words go on."""
    ends = [word.end() for word in _WORD.finditer(words)]
    if len(ends) <= room:
        return words.removesuffix(".")
    fitting = ends[: max(room, 0)]
    if clauses := [end for end in fitting if words[end - 1] in ",.!?"]:
        return words[: clauses[-1]].rstrip(",.")
    return f"{words[: fitting[-1]]}…" if len(fitting) > 2 else ""


def _place(caption: str, kind: str | None) -> tuple[int, str]:
    """Returns where the quotation goes, and the words that lead to it."""
    end = len(caption.removesuffix("."))
    if kind in _READS + _LABELED:
        return end, " that reads" if kind in _READS else " labeled"
    return (bearer.end(), " that reads") if (bearer := _BEARER.search(caption)) else (end, ", with the words")
