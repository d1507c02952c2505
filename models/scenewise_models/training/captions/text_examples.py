"""Examples from captions that have no photo. Their names are found in their synthetic features."""

import random
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.captioning.grounding import NAME_WEIGHT, Grounding
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.naming.tables import unit
from scenewise_models.training.captions.examples import ExampleMaker, Examples
from scenewise_models.training.captions.pointers import NameSwapper, Span, spans
from scenewise_models.training.captions.synthetic_features import FeatureSynthesiser
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.recipe import SceneRecipe
from scenewise_models.training.core.targets import caption_photos
from scenewise_models.training.core.workspace import Stage, stage_key
from scenewise_models.training.scene.scenes import Scenes

_MOST_PAIRS_TO_FIT = 40_000
_SWAPPED_WEIGHT = 1.5
"""A swapped name stands out, as the one subject of a close photo does."""
_LAYOUTS_TO_BORROW, _WITHOUT_REGIONS = 20_000, 0.3


class TextExampleMaker:
    def __init__(
        self,
        maker: ExampleMaker,
        grounding: Grounding,
        photos: Sequence[Photo],
        recipe: SceneRecipe,
        stage: Stage,
    ) -> None:
        """`photos` are the real ones, on which the synthetic features are modelled."""
        self._maker, self._recipe, self._stage = maker, recipe, stage
        self._lexicon, self._word_vectors = maker.tables.lexicon, grounding.vectors
        stage.reseed(0)
        captions, photo_of = captions_of(photos), caption_photos(photos, maker.device)
        chosen = torch.randperm(len(captions))[:_MOST_PAIRS_TO_FIT]
        self._real = maker.encoder.scenes(photos).rows(photo_of[chosen])
        self._real_meanings = self._meanings(
            [spans(captions[row], self._lexicon) for row in chosen.tolist()]
        ).float()
        self._synthesise = FeatureSynthesiser(
            self._real, self._real_meanings, maker.encoder.reader.pooler, recipe.noise
        )

    def of_layouts(self, photos: Sequence[Photo], classes: Sequence[str]) -> Examples:
        """Takes photos of which the captions and boxes are known."""
        layouts, photo_of = (
            self._maker.encoder.layouts(photos, classes),
            caption_photos(photos, self._maker.device),
        )
        captions, meanings = self._parsed(captions_of(photos), self._recipe.swapped_with_boxes)
        return self._examples(
            captions, meanings, lambda rows: layouts.rows(photo_of[rows]), photos_key(photos)
        )

    def of_sentences(self, sentences: Sequence[str]) -> Examples:
        """Each borrows the nearest real photo's boxes, as a detector sees the nearest thing it knows."""
        captions, meanings = self._parsed(sentences, self._recipe.swapped)
        real = self._real_meanings[:_LAYOUTS_TO_BORROW]
        nearest = torch.cat([(part.float() @ real.T).argmax(1) for part in meanings.split(2048)])

        def layouts(rows: Tensor) -> Scenes:
            borrowed = self._real.rows(nearest[rows])
            # The share of regions that is kept varies, since the detector is unsure of unfamiliar things.
            floor = torch.where(
                torch.rand_like(borrowed.scores[:, :1]) < _WITHOUT_REGIONS,
                1,
                0.5 * torch.rand_like(borrowed.scores[:, :1]),
            )
            kept = borrowed.scores >= floor
            pairs = kept[:, :, None] & kept[:, None]
            return borrowed._replace(
                scores=borrowed.scores * kept,
                semantic=borrowed.semantic * pairs,
                spatial=borrowed.spatial * pairs,
            )

        return self._examples(captions, meanings, layouts, stage_key(sentences))

    def _parsed(self, captions: Sequence[str], swapped_share: float) -> tuple[list[list[Span]], Tensor]:
        swap, chance = NameSwapper(self._lexicon), random.Random(self._stage.seed)
        plain = [spans(text, self._lexicon) for text in captions]
        swapped = [swap(one, chance) if chance.random() < swapped_share else one for one in plain]
        return swapped, self._meanings(swapped, plain)

    def _meanings(self, captions: Sequence[Sequence[Span]], plain: Sequence[Sequence[Span]] = ()) -> Tensor:
        """Returns the unit sum of each caption's word vectors. `plain` holds the captions before swapping."""
        ids, sums = self._maker.vocabulary.ids, np.zeros((len(captions), BACKBONE_WIDTH), np.float32)
        for total, caption, before in zip(sums, captions, plain or captions, strict=True):
            words = []
            for span, original in zip(caption, before, strict=True):
                if span.name is not None and (span != original or not set(span.words) <= ids.keys()):
                    weight = NAME_WEIGHT * (_SWAPPED_WEIGHT if span != original else 1)
                    total += weight * unit(self._maker.tables.vectors([span.name])[0])
                else:
                    words += [ids[word] for word in span.words if word in ids]
            total += self._word_vectors[words].sum(0, dtype=np.float32)
        return F.normalize(torch.from_numpy(sums), dim=-1).to(self._maker.device, torch.half)

    def _examples(
        self,
        captions: Sequence[Sequence[Span]],
        meanings: Tensor,
        layouts: Callable[[Tensor], Scenes],
        key: str,
    ) -> Examples:
        def find(chosen: range) -> dict[str, NDArray]:
            rows = torch.tensor(chosen, device=meanings.device)
            return {
                "found": self._maker.found(self._synthesise.pictures(layouts(rows), meanings[rows].float()))
            }

        found = self._stage.then("names", key).arrays(len(captions), 2048, find)["found"]
        return Examples(
            lambda rows: self._synthesise(layouts(rows), meanings[rows].float()),
            found,
            self._maker.tokens(captions, found),
            self._maker.nodes,
        )
