"""Captions held-out photos with the torch branches, through the served writer, and scores the captions."""

from collections.abc import Sequence

from torch import Tensor

from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.search import CaptionGraphs
from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.compiling.heads import ON_DEVICE
from scenewise_models.data.photos import Photo
from scenewise_models.manifest import Manifest
from scenewise_models.naming.tables import NameTables
from scenewise_models.networks.beam_step import start_function, step_function
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.head_functions import memory_function
from scenewise_models.results import CaptionOptions
from scenewise_models.runtime.graphs import Graph, TorchFunction, on_host
from scenewise_models.runtime.torch_runtime import torch_graph
from scenewise_models.training.captions.cider import text_ciders
from scenewise_models.training.captions.examples import ExampleMaker

_AT_A_TIME = 100


def torch_writer(
    branches: Sequence[Captioner], manifest: Manifest, grounding: Grounding, tables: NameTables
) -> CaptionWriter:
    decoders, device = [one.decoder for one in branches], branches[0].decoder.word_bias.device

    def served(function: TorchFunction) -> Graph:
        return torch_graph(function, device, ON_DEVICE)

    memories = [served(memory_function(one, list(one.gcns))) for one in branches]
    graphs = CaptionGraphs(memories, served(start_function(decoders)), served(step_function(decoders)))
    return CaptionWriter(graphs, manifest, grounding, tables)


class HeldOut:
    """Photos that the decoders do not train on."""

    def __init__(self, photos: Sequence[Photo], maker: ExampleMaker) -> None:
        self.photos, scenes = photos, maker.encoder.scenes(photos)
        parts = [scenes.rows(slice(start, start + _AT_A_TIME)) for start in range(0, len(photos), _AT_A_TIME)]
        self.batches = [(part.on_host(), maker.recogniser.recognise(on_host(part.pooled))) for part in parts]

    def captions(self, writer: CaptionWriter, alpha: float | None = None) -> list[str]:
        options = CaptionOptions(alpha=alpha)
        return [best.text for batch in self.batches for best, *_ in writer.write(*batch, options)]

    def scores(self, writer: CaptionWriter, alpha: float | None = None) -> Tensor:
        """Returns each photo's CIDEr-D, times 100."""
        return text_ciders(self.captions(writer, alpha), self.photos)
