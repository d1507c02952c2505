"""Each of the heads' graphs as a torch function. The exporter traces these, and torch runs them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenewise_models.captioning.decoding import Memory, WordScores
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import Decoder, State
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.runtime.graphs import TorchFunction
from scenewise_models.scene.regions import Detections, Regions
from scenewise_models.scene.scene_graphs import BRANCHES


def head_functions(heads: Heads) -> dict[str, TorchFunction]:
    """Returns them by graph name. Each comes after those whose outputs it reads."""
    functions = {
        "detector": TorchFunction(heads.detector, ["tokens", "pooled"], Detections._fields),
        "regions": regions_function(heads.regions),
        "relations": relations_function(heads.relations),
        "search_picture": TorchFunction(
            lambda pooled, *regions: [heads.hubness(heads.search_picture(Regions(*regions), pooled)[0])],
            ["pooled", *Regions._fields],
            ["vectors"],
        ),
        "search_text": TorchFunction(
            lambda *inputs: [heads.search_text(*inputs)], ["embeddings", "lengths", "pooled"], ["vectors"]
        ),
        "grounding": TorchFunction(heads.grounding, ["pooled", "scores", "labels"], WordScores._fields),
        "confidence": TorchFunction(
            lambda *inputs: [heads.confidence(*inputs)], ["clues", "pooled"], ["confidences"]
        ),
    }
    for branch in BRANCHES:
        captioner = getattr(heads, f"caption_{branch}")
        functions[f"{branch}_memory"] = _memory_function(captioner, branch)
        functions[f"{branch}_step"] = step_function(captioner.decoder)
    return functions


def regions_function(pooler: RegionPooler) -> TorchFunction:
    def pool(tokens: Tensor, pooled: Tensor, *found: Tensor) -> Sequence[Tensor]:
        patches = pooler.patches(tokens)
        return patches, *pooler(patches, pooled, Detections(*found))

    found = [f"found_{name}" for name in Detections._fields]
    return TorchFunction(pool, ["tokens", "pooled", *found], ["patches", *Regions._fields])


def relations_function(classifier: RelationClassifier) -> TorchFunction:
    inputs = ["patches", "boxes", "labels"]
    return TorchFunction(lambda *given: [classifier(*given).softmax(-1)], inputs, ["probabilities"])


def _memory_function(captioner: Captioner, branch: str) -> TorchFunction:
    def remember(edges: Tensor, *regions: Tensor) -> Sequence[Tensor]:
        return captioner.start(Regions(*regions), {branch: edges})

    return TorchFunction(remember, ["edges", *Regions._fields], [*Memory._fields, "state"])


def step_function(decoder: Decoder) -> TorchFunction:
    def step(words: Tensor, state: Tensor, *memory: Tensor) -> Sequence[Tensor]:
        after, attention = decoder.advance(Memory(*memory), State(*state.unbind(1)), decoder.embed(words))
        return decoder.logits(after.h2).softmax(-1), torch.stack(after, 1), attention[:, 0]

    return TorchFunction(
        step, ["words", "state", *Memory._fields], ["probabilities", "next_state", "attention"]
    )
