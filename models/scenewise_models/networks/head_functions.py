"""Each of the heads' graphs as a torch function. The exporter traces these, and torch runs them."""

from collections.abc import Sequence

from torch import Tensor

from scenewise_models.captioning.decoding import Memory
from scenewise_models.captioning.nodes import NameNodes
from scenewise_models.networks.beam_step import start_function, step_function
from scenewise_models.networks.captioner import Captioner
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
    }
    for branch in BRANCHES:
        functions[f"{branch}_memory"] = memory_function(getattr(heads, f"caption_{branch}"), ["edges"])
    return functions


def beam_functions(heads: Heads) -> dict[str, TorchFunction]:
    decoders = [getattr(heads, f"caption_{branch}").decoder for branch in BRANCHES]
    return {"start": start_function(decoders), "step": step_function(decoders)}


def regions_function(pooler: RegionPooler) -> TorchFunction:
    def pool(tokens: Tensor, pooled: Tensor, *found: Tensor) -> Sequence[Tensor]:
        patches = pooler.patches(tokens)
        return patches, *pooler(patches, pooled, Detections(*found))

    found = [f"found_{name}" for name in Detections._fields]
    return TorchFunction(pool, ["tokens", "pooled", *found], ["patches", *Regions._fields])


def relations_function(classifier: RelationClassifier) -> TorchFunction:
    inputs = ["patches", "boxes", "labels"]
    return TorchFunction(lambda *given: [classifier(*given).softmax(-1)], inputs, ["probabilities"])


def memory_function(captioner: Captioner, graphs: Sequence[str]) -> TorchFunction:
    """`graphs` names the inputs that hold the edges for each of the captioner's GCNs."""

    def remember(*inputs: Tensor) -> Sequence[Tensor]:
        edges = dict(zip(captioner.gcns, inputs[7:], strict=True))
        return captioner(Regions(*inputs[:4]), NameNodes(*inputs[4:7]), edges)

    return TorchFunction(remember, [*Regions._fields, *NameNodes._fields, *graphs], Memory._fields)
