"""SmolVLM behind its chat format: a picture and a request go in, and a tree of answers grows from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

from scenewise_models.detailed.source import SEEN_SIDE, TOKEN_TABLE, TOKENIZER_FILE
from scenewise_models.detailed.token_tree import Branch, TokenTree
from scenewise_models.runtime.graphs import Graph

_BEFORE_THE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_THE_PICTURE, _BEFORE_THE_ANSWER = "<fake_token_around_image>", "<end_of_utterance>\nAssistant:"


def tile(image: Image.Image) -> NDArray[np.uint8]:
    """Returns [1, SEEN_SIDE, SEEN_SIDE, 3], squashed as SmolVLM's processor does it."""
    return np.array(image.resize((SEEN_SIDE, SEEN_SIDE), Image.Resampling.LANCZOS))[None]


class SmolVlm:
    """It is thread-safe, since each call has a tree of its own."""

    def __init__(self, token_files: Path, vision: Graph, language: Graph) -> None:
        self._vision, self._language = vision, language
        self._table = np.load(token_files / TOKEN_TABLE, mmap_mode="r")
        self._tokenizer = Tokenizer.from_file(str(token_files / TOKENIZER_FILE))
        self._frame = list(map(self.encode, (_BEFORE_THE_PICTURE, _AFTER_THE_PICTURE, _BEFORE_THE_ANSWER)))
        # From here on, a marker of the chat format in a picture's text or in a context is only text.
        self._tokenizer.encode_special_tokens = True
        self.pieces = self._tokenizer.decode_batch([[token] for token in range(len(self._table))])
        """Each token's text, which is empty for a marker."""

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def embed(self, tokens: Sequence[int]) -> NDArray:
        return self._table[list(tokens)]

    def ask(self, image: Image.Image, requests: Sequence[str]) -> tuple[TokenTree, list[Branch]]:
        """Returns a tree, and for each request the branch at which its answer begins."""
        (picture,) = self._vision(pixels=tile(image))
        (before, after, answer), tree = self._frame, TokenTree(self._language)
        trunk = tree.grow((), np.concatenate([self.embed(before), picture[0], self.embed(after)]))
        prompts = {
            one: tree.grow(trunk, self.embed(self.encode(one) + answer)) for one in dict.fromkeys(requests)
        }
        return tree, [prompts[one] for one in requests]

    def first_word(self, image: Image.Image) -> NDArray[np.float32]:
        """Returns each token's probability in one fixed question, by which a build is checked."""
        tree, (prompt,) = self.ask(image, ["What colours are in this pattern?"])
        (logits,) = tree.logits([tree.grow(prompt, self.embed(self.encode(" Mostly")))])
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()
