"""The decoders' training examples: a scene, its names, and a caption that points at them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.captioning.nodes import NameNodes, NodeMaker, packed
from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.naming.recognition import Recogniser
from scenewise_models.naming.tables import NameTables
from scenewise_models.runtime.graphs import TorchFunction
from scenewise_models.runtime.torch_runtime import torch_graph
from scenewise_models.training.captions.pointers import Pointers, Span, spans
from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.targets import caption_photos, pad_words
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Encoder
from scenewise_models.training.scene.scenes import Scenes


class Batch(NamedTuple):
    scenes: Scenes
    names: NameNodes
    tokens: Tensor
    rows: Tensor
    """The examples that it holds."""


@dataclass(frozen=True)
class Examples:
    """Each example is one caption. Several may share a picture."""

    scenes: Callable[[Tensor], Scenes]
    """Gives the scenes of these examples, which may differ from one call to the next."""
    found: NDArray[np.float32]
    """Each example's names, as `captioning.nodes.packed` gives them."""
    tokens: Tensor
    nodes: NodeMaker

    def batch(self, rows: Tensor) -> Batch:
        names = self.nodes(self.found[rows.numpy(force=True)])
        on_device = NameNodes(*(torch.from_numpy(field).to(rows.device) for field in names))
        return Batch(self.scenes(rows), on_device, self.tokens[rows], rows)

    def batches(self, size: int, stage: Stage) -> Callable[[int], Batch]:
        """Returns a function from the step to its batch."""
        sampler = BatchSampler(torch.arange(len(self.tokens), device=self.tokens.device), size, stage)
        return lambda step: self.batch(sampler.batch(step))


def joined(batches: Sequence[Batch]) -> Batch:
    scenes, names, tokens, rows = zip(*batches, strict=True)
    return Batch(
        Scenes(*map(torch.cat, zip(*scenes, strict=True))),
        NameNodes(*map(torch.cat, zip(*names, strict=True))),
        torch.cat(tokens),
        torch.cat(rows),
    )


def name_numbers(found: NDArray[np.float32]) -> list[int]:
    """Returns the names in one packed row."""
    return [int(name) for name, presence, _ in found.tolist() if presence]


class ExampleMaker:
    def __init__(
        self,
        encoder: Encoder,
        tables: NameTables,
        vocabulary: Vocabulary,
        classes: Sequence[str],
        name_nodes: int,
        as_written: bool = False,
    ) -> None:
        self.encoder, self.tables, self.vocabulary, self.device = (
            encoder,
            tables,
            vocabulary,
            encoder.reader.device,
        )
        self.pointers, self.nodes = (
            Pointers(vocabulary, tables.lexicon, as_written),
            NodeMaker(tables, classes),
        )
        self._name_nodes = name_nodes
        integers = torch.from_numpy(tables.integers).to(self.device, torch.float)
        products = TorchFunction(lambda query: [query @ integers.T], ["query"], ["products"])
        self.recogniser = Recogniser(tables, torch_graph(products, self.device))

    def found(self, pooled: Tensor) -> NDArray[np.float32]:
        return packed([one.names for one in self.recogniser.recognise(pooled.float().numpy(force=True))])

    def tokens(self, captions: Sequence[Sequence[Span]], found: NDArray[np.float32]) -> Tensor:
        names = (name_numbers(row)[: self._name_nodes] for row in found)
        return pad_words(
            [[*self.pointers.tokens(*pair)[0], END] for pair in zip(captions, names, strict=True)]
        ).to(self.device)

    def of_photos(self, photos: Sequence[Photo], views: int, stage: Stage) -> Examples:
        scenes, photo_of = self.encoder.scenes(photos, views), caption_photos(photos, self.device)
        views = len(scenes.scores) // len(photos)
        stored = stage.then("names", photos_key(photos)).arrays(
            len(photos), 2048, lambda rows: {"found": self.found(scenes.pooled[rows.start : rows.stop])}
        )
        found = stored["found"][photo_of.numpy(force=True)]
        return Examples(
            lambda rows: scenes.rows(photo_of[rows] + len(photos) * torch.randint_like(rows, views)),
            found,
            self.tokens([spans(text, self.tables.lexicon) for text in captions_of(photos)], found),
            self.nodes,
        )
