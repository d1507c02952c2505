"""The stages that lead from scenes to the search models."""

from dataclasses import replace
from functools import cached_property

from scenewise_models.data.photos import captions_of
from scenewise_models.networks.hubness import Hubness
from scenewise_models.networks.vsrn import PARTS
from scenewise_models.training.core.corpus import Corpus, photos_key
from scenewise_models.training.core.recipe import Recipe, SearchRecipe
from scenewise_models.training.core.workspace import stage_key
from scenewise_models.training.scene.encoder import Encoder, Gallery
from scenewise_models.training.search.floor import right_names, search_floor
from scenewise_models.training.search.hubness import fit_hubness
from scenewise_models.training.search.optimisation import SearchPairs, Vsrn, train_search


class SearchStages:
    """Each model is trained when first asked for, unless the work folder has it."""

    def __init__(self, corpus: Corpus, recipe: Recipe, encoder: Encoder) -> None:
        self.corpus, self.recipe, self.encoder, self.device = corpus, recipe, encoder, encoder.reader.device
        self._photos = [replace(one, captions=one.captions[: recipe.texts.per_photo]) for one in corpus.train]
        held_out = list(map(photos_key, corpus.other_val))
        self._stage = encoder.stage.then(
            "queries", recipe.texts, stage_key(captions_of(self._photos)), held_out
        )

    @cached_property
    def galleries(self) -> list[Gallery]:
        return [self.encoder.gallery(photos) for photos in (self.corpus.val, *self.corpus.other_val)]

    @cached_property
    def _pairs(self) -> SearchPairs:
        return SearchPairs.of(
            self._photos,
            self.corpus.classes,
            self.recipe.texts.keywords,
            self.encoder,
            self.recipe.scenes.views,
        )

    def vsrn(self, parts: tuple[str, ...], recipe: SearchRecipe) -> Vsrn:
        stage = self._stage.then("search", parts, recipe)
        return stage.network(
            lambda: Vsrn(len(self.corpus.classes), parts),
            lambda vsrn: train_search(vsrn, self._pairs, self.galleries, recipe, stage),
            self.device,
        )

    def models(self) -> tuple[Vsrn, Hubness]:
        vsrn, corpus = self.vsrn(PARTS, self.recipe.search), self.corpus

        def train(hubness: Hubness) -> None:
            bank = self.encoder.backbone.texts([*captions_of(self._photos), *corpus.sentences])
            fit_hubness(hubness, vsrn, bank, self.galleries)

        stage = self._stage.then("hubness", self.recipe.search, stage_key(corpus.sentences))
        return vsrn, stage.network(Hubness, train, self.device)

    def floor(self, vsrn: Vsrn, hubness: Hubness) -> float:
        val, classes = self.galleries[0], self.corpus.classes
        pictures = hubness(vsrn.pictures(val.scenes))
        for_names = vsrn.texts(self.encoder.backbone.texts(classes)) @ pictures.T
        for_captions = (vsrn.texts(val.texts) * pictures[val.photo_of]).sum(1)
        return search_floor(for_captions, for_names[right_names(self.corpus.val, classes).to(self.device)])
