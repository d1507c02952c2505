"""Captions held-out photos with the torch branches, through the served writer, and scores the captions."""

from collections.abc import Sequence

from torch import Tensor

from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.search import Branch
from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.data.photos import Photo
from scenewise_models.manifest import Manifest
from scenewise_models.naming.tables import NameTables
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.head_functions import memory_function, step_function
from scenewise_models.results import CaptionOptions
from scenewise_models.runtime.graphs import on_host
from scenewise_models.runtime.torch_runtime import torch_graph
from scenewise_models.training.captions.cider import text_ciders
from scenewise_models.training.captions.examples import ExampleMaker

_AT_A_TIME = 100


def torch_writer(
    branches: Sequence[Captioner], manifest: Manifest, grounding: Grounding, tables: NameTables
) -> CaptionWriter:
    def served(captioner: Captioner) -> Branch:
        functions = memory_function(captioner, list(captioner.gcns)), step_function(captioner.decoder)
        memory, step = (
            torch_graph(one, captioner.decoder.word_bias.device, ["next_state"]) for one in functions
        )
        return Branch("semantic", memory, step)

    return CaptionWriter(list(map(served, branches)), manifest, grounding, tables)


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
