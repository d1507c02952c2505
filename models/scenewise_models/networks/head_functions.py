"""Each of the heads' graphs as a torch function: `export` traces these, and the torch runtime calls them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import Memory, State
from scenewise_models.networks.detector import Detections
from scenewise_models.networks.grounding import WordScores
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.regions import Regions
from scenewise_models.runtime.graphs import BRANCHES


class Function(NamedTuple):
    call: Callable[..., Sequence[Tensor]]
    inputs: Sequence[str]
    outputs: Sequence[str]


def head_functions(heads: Heads) -> dict[str, Function]:
    """By graph name, each after those whose outputs it reads."""

    def pool(tokens: Tensor, pooled: Tensor, *found: Tensor) -> Sequence[Tensor]:
        patches = heads.regions.patches(tokens)
        return patches, *heads.regions(patches, pooled, Detections(*found))

    functions = {
        "detector": Function(heads.detector, ["tokens", "pooled"], Detections._fields),
        "regions": Function(
            pool,
            ["tokens", "pooled", *(f"found_{name}" for name in Detections._fields)],
            ["patches", *Regions._fields],
        ),
        "relations": Function(
            lambda *inputs: [heads.relations(*inputs).softmax(-1)],
            ["patches", "boxes", "labels"],
            ["probabilities"],
        ),
        "search_picture": Function(
            lambda pooled, *regions: [heads.hubness(heads.search_picture(Regions(*regions), pooled)[0])],
            ["pooled", *Regions._fields],
            ["vectors"],
        ),
        "search_text": Function(
            lambda *inputs: [heads.search_text(*inputs)], ["embeddings", "lengths", "pooled"], ["vectors"]
        ),
        "grounding": Function(heads.grounding, ["pooled", "scores", "labels"], WordScores._fields),
        "confidence": Function(
            lambda *inputs: [heads.confidence(*inputs)], ["clues", "pooled"], ["confidences"]
        ),
    }
    for branch in BRANCHES:
        functions |= _branch_functions(getattr(heads, f"caption_{branch}"), branch)
    return functions


def _branch_functions(captioner: Captioner, branch: str) -> dict[str, Function]:
    decoder = captioner.decoder

    def remember(edges: Tensor, *regions: Tensor) -> Sequence[Tensor]:
        memory = captioner(Regions(*regions), {branch: edges})
        return *memory, torch.stack(decoder.start(memory), 1)

    def step(words: Tensor, state: Tensor, *memory: Tensor) -> Sequence[Tensor]:
        after, attention = decoder.advance(Memory(*memory), State(*state.unbind(1)), decoder.embed(words))
        return decoder.logits(after.h2).softmax(-1), torch.stack(after, 1), attention[:, 0]

    return {
        f"{branch}_memory": Function(remember, ["edges", *Regions._fields], [*Memory._fields, "state"]),
        f"{branch}_step": Function(
            step, ["words", "state", *Memory._fields], ["probabilities", "next_state", "attention"]
        ),
    }
