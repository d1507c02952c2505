"""The stages that lead from scenes to the caption models."""

from functools import cached_property
from pathlib import Path

from torch import nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.data.photos import captions_of, read_text
from scenewise_models.data.relations import PREDICATES
from scenewise_models.errors import InputError
from scenewise_models.naming.lexicon import SHIPPED_NAMES
from scenewise_models.naming.namer import MOST_NAMES
from scenewise_models.naming.tables import KINDS_FILE, NameTables
from scenewise_models.networks.captioner import Captioner
from scenewise_models.training.captions.examples import ExampleMaker, Examples
from scenewise_models.training.captions.grounding import grounding_of, train_word_vectors
from scenewise_models.training.captions.optimisation import (
    move_towards,
    start_from_frequencies,
    train_captioner,
    tune_captioner,
)
from scenewise_models.training.captions.reward import Reward
from scenewise_models.training.captions.text_examples import TextExampleMaker
from scenewise_models.training.core.corpus import Corpus
from scenewise_models.training.core.recipe import Recipe
from scenewise_models.training.core.workspace import stage_key
from scenewise_models.training.naming import write_names
from scenewise_models.training.scene.encoder import Encoder


class CaptionStages:
    """Each model is trained when first asked for, unless the work folder has it."""

    def __init__(self, corpus: Corpus, recipe: Recipe, encoder: Encoder, lexicon: Path | None) -> None:
        """`lexicon` is a folder from which to compute the names. Without one, the shipped names are used."""
        self._lexicon = lexicon
        self.corpus, self.recipe, self.encoder, self.device = corpus, recipe, encoder, encoder.reader.device
        self._captions = [*captions_of(corpus.train), *captions_of(corpus.photoless), *corpus.sentences]
        self.vocabulary = Vocabulary.from_captions(self._captions, recipe.scenes.word_count)
        sources = [path.read_bytes() for path in sorted((lexicon or SHIPPED_NAMES).glob("lexicon/*.txt"))]
        if not sources:
            raise InputError(f"{lexicon} holds no lexicon/*.txt. The shipped one is in {SHIPPED_NAMES}.")
        self._names_stage = encoder.stage.then("lexicon", sources, stage_key(self._captions))
        self._words_stage = self._names_stage.then("words", recipe.words, recipe.scenes.word_count)
        self._stage = self._words_stage.then("examples", recipe.scenes)

    @cached_property
    def names_folder(self) -> Path:
        if not self._lexicon:
            return SHIPPED_NAMES
        inputs = self._lexicon, self.encoder.backbone, self.corpus.train, self._captions
        stage = self._names_stage.then("tables", read_text(self._lexicon / KINDS_FILE).encode())
        return stage.files(lambda folder: write_names(folder, *inputs))

    @cached_property
    def maker(self) -> ExampleMaker:
        tables = NameTables.load(self.names_folder)
        return ExampleMaker(self.encoder, tables, self.vocabulary, self.corpus.classes, MOST_NAMES)

    @cached_property
    def grounding(self) -> Grounding:
        def train(bag: nn.EmbeddingBag) -> None:
            sentences = [*captions_of(self.corpus.train), *self.corpus.sentences]
            inputs = self.vocabulary, sentences, self.encoder.backbone.texts, self.maker.tables.mean_name
            train_word_vectors(bag, *inputs, self.recipe.words, self._words_stage)

        bag = self._words_stage.network(
            lambda: nn.EmbeddingBag(len(self.vocabulary), BACKBONE_WIDTH, mode="sum", padding_idx=END),
            train,
            self.device,
        )
        return grounding_of(self.encoder.reader.detector, self.corpus.classes, self.vocabulary, bag.weight)

    @cached_property
    def _real(self) -> Examples:
        return self.maker.of_photos(self.corpus.train, self.recipe.scenes.views, self._names_stage)

    @cached_property
    def _sets(self) -> list[tuple[Examples, float]]:
        corpus, recipe = self.corpus, self.recipe.captions
        from_text = TextExampleMaker(
            self.maker, self.grounding, corpus.train, self.recipe.scenes, self._stage
        )
        sets = [(self._real, 1 - recipe.photoless_share - recipe.sentence_share)]
        if corpus.photoless:
            sets.append((from_text.of_layouts(corpus.photoless, corpus.classes), recipe.photoless_share))
        if corpus.sentences:
            sets.append((from_text.of_sentences(corpus.sentences), recipe.sentence_share))
        return sets

    def captioner(self, kind: str, tuned: bool = True) -> Captioner:
        recipe, classes = self.recipe, self.corpus.classes
        first = self._stage.then(f"captions-{kind}", recipe.captions)
        second = first.then(f"tuning-{kind}", recipe.tuning)

        def build() -> Captioner:
            sizes = len(classes), len(PREDICATES), len(self.vocabulary), MOST_NAMES
            return Captioner(kind, *sizes, dropout=recipe.captions.dropout)

        def train(captioner: Captioner) -> None:
            start_from_frequencies(captioner.decoder, self._real.tokens)
            train_captioner(captioner, self._sets, recipe.captions, first)

        def tune(captioner: Captioner) -> None:
            captioner.load_state_dict(trained.state_dict())
            reward = Reward(self.corpus.train, self._real, self.maker, classes, recipe.tuning.hallucination)
            tune_captioner(captioner, self._real, reward, recipe.tuning, second)

        trained = first.network(build, train, self.device)
        if tuned and recipe.tuning.steps:
            move_towards(trained, second.network(build, tune, self.device), recipe.tuned_share)
        return trained
