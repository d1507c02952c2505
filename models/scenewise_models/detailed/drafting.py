"""SmolVLM continues several openings at once, greedily, with only the tokens that a caption may hold."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenewise_models.captioning.people import PEOPLE
from scenewise_models.detailed.openings import Opening
from scenewise_models.detailed.smolvlm import SmolVlm
from scenewise_models.detailed.token_tree import Branch, TokenTree
from scenewise_models.detailed.wording import ABOUT_TEXT, COLOURS, JUST_TEXT, UNSAID

_REQUEST = "Describe this image in one sentence."
_MOST_STEPS = 19
_BLOCKED, _WORDS_BEFORE_BLOCKING = 0.6, 5
"""A draft of this many words stops where this much of the next token's probability may not be said."""
_WOULD_QUOTE, _SURE_COLOUR = 0.3, 0.3
_BEGIN_A_DEFINITION = (" is", " are", " that", " which", ",", "-")
"""After a name that it was made to say, SmolVLM is apt to define it: "A bittern is a wading bird"."""
_PLAIN_COLOURS = COLOURS - {"black"}
"""The opening "A black" most often goes on "and white photo"."""


@dataclass
class Draft:
    opening: Opening
    branch: Branch
    text: str = ""
    fixed: int = 0
    """The length of the text up to the end of its opening and subject."""
    surprises: list[tuple[int, float]] = field(default_factory=list)
    """For each token that SmolVLM chose, where it begins in the text, and minus its log-probability."""
    subject_surprise: float = 0
    is_whole: bool = False
    """SmolVLM ended the sentence itself."""


class Drafter:
    def __init__(self, model: SmolVlm) -> None:
        self._model, pieces = model, model.pieces
        self._ends = np.array([piece in ("", ".", "\n") for piece in pieces])
        self._quotes = np.array([piece.strip() in ABOUT_TEXT or '"' in piece for piece in pieces])
        self._colours = np.array([piece[:1] == " " and piece[1:] in _PLAIN_COLOURS for piece in pieces])
        self._people = np.array([piece.strip() in PEOPLE for piece in pieces])
        self._inside_words = np.array([piece[:1].isalnum() for piece in pieces])
        self._begin_a_definition = np.array([piece in _BEGIN_A_DEFINITION for piece in pieces])
        is_plain = re.compile(r" ?[a-z]+|[-,]|'s| TV?").fullmatch
        self._sayable = self._ends | [
            bool(is_plain(piece)) and not (piece[0] == " " and piece[1:] in UNSAID) for piece in pieces
        ]

    def drafts(
        self,
        image: Image.Image,
        openings: Sequence[Opening],
        max_words: int,
        names: Collection[str],
        banned: Collection[str],
    ) -> list[Draft]:
        """`names` are the words with capitals or digits that may be said. `banned` ones are passed over."""
        sayable = self._sayable.copy()
        sayable[[token for name in names for token in self._model.encode(f" {name}")]] = True
        passed_over = [self._model.encode(f" {word}")[0] for word in banned]
        requests = [
            f"The image is about: {one.hint}. {_REQUEST}" if one.hint else _REQUEST for one in openings
        ]
        tree, prompts = self._model.ask(image, requests)
        going = drafts = list(map(Draft, openings, prompts))
        for draft in drafts:
            self._force(tree, draft, draft.opening.words, is_last=not draft.opening.subject)
        for _ in range(_MOST_STEPS):
            logits = tree.logits([draft.branch for draft in going])
            logits[:, passed_over] = -np.inf
            odds = np.exp(logits - logits.max(1, keepdims=True))
            going = [
                draft
                for draft, probabilities in zip(going, odds / odds.sum(1, keepdims=True), strict=True)
                if self._step(tree, draft, probabilities, sayable) and len(draft.text.split()) <= max_words
            ]
            if not going:
                break
        return drafts

    def _step(self, tree: TokenTree, draft: Draft, probabilities: NDArray, sayable: NDArray) -> bool:
        """Adds a token or the subject, and returns whether the draft goes on."""
        allowed = probabilities * sayable
        if not draft.surprises:
            allowed[self._inside_words] = 0  # Or our "protest" would become a "protestor".
            allowed[self._begin_a_definition] = 0
            if draft.opening.subject and draft.fixed:
                allowed[self._people] = 0  # Or it would be "an umbrella woman".
            if draft.opening.is_second_choice:
                allowed[allowed.argmax()] = 0
        token = int(allowed.argmax())
        piece = self._model.pieces[token]
        if not draft.fixed:
            is_sure = self._colours[token] and allowed[token] >= _SURE_COLOUR
            colour = piece if is_sure and piece[1:] not in draft.opening.subject else ""
            first = self._model.encode(f" {draft.opening.subject}")[0]
            draft.subject_surprise = -float(np.log(probabilities[first] + 1e-6))
            self._force(tree, draft, f"{colour} {draft.opening.subject}".strip(), is_last=True)
            return True
        is_under_way = bool(draft.surprises or draft.opening.subject or draft.opening.link)
        likeliest = int(probabilities.argmax())
        if is_under_way and self._model.pieces[likeliest].strip() in JUST_TEXT:
            draft.text += self._model.pieces[likeliest]
            draft.is_whole = True
            return False
        draft.is_whole = bool(self._ends[likeliest])
        would_quote = is_under_way and bool(probabilities[self._quotes].sum() >= _WOULD_QUOTE)
        is_blocked = (
            probabilities[~sayable].sum() >= _BLOCKED and len(draft.text.split()) >= _WORDS_BEFORE_BLOCKING
        )
        if self._ends[token] or would_quote or (is_blocked and is_under_way):
            return False
        draft.surprises.append((len(draft.text), -float(np.log(allowed[token]))))
        draft.branch, draft.text = tree.grow(draft.branch, self._model.embed([token])), draft.text + piece
        return True

    def _force(self, tree: TokenTree, draft: Draft, words: str, *, is_last: bool) -> None:
        draft.text = f"{draft.text} {words}".lstrip()
        if is_last:
            link = draft.opening.link and f" {draft.opening.link}"
            draft.fixed, draft.text, words = len(draft.text), draft.text + link, words + link
        draft.branch = tree.grow(draft.branch, self._model.embed(self._model.encode(f" {words}")))
