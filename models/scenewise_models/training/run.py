"""A whole run: every stage, the choices made on validation photos, and the weights folder."""

import logging
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from scenewise_models.captioning.claims import PhraseFeatures
from scenewise_models.data.relations import PREDICATES
from scenewise_models.manifest import Manifest
from scenewise_models.naming.lexicon import SHIPPED_NAMES
from scenewise_models.naming.namer import MOST_NAMES
from scenewise_models.networks.heads import Heads
from scenewise_models.scene.scene_graphs import BRANCHES
from scenewise_models.training.captions.calibration import fit_claims
from scenewise_models.training.captions.stages import CaptionStages
from scenewise_models.training.captions.validation import HeldOut, torch_writer
from scenewise_models.training.core.corpus import Corpus
from scenewise_models.training.core.recipe import Recipe
from scenewise_models.training.scene.encoder import Encoder
from scenewise_models.training.search.stages import SearchStages

log = logging.getLogger(__name__)


class Run:
    def __init__(self, corpus: Corpus, recipe: Recipe, encoder: Encoder, lexicon: Path | None) -> None:
        self.corpus, self.recipe, self.encoder = corpus, recipe, encoder
        self.captions, self.search = (
            CaptionStages(corpus, recipe, encoder, lexicon),
            SearchStages(corpus, recipe, encoder),
        )

    def manifest(self) -> Manifest:
        """Returns it as it is before calibration, when no caption is shortened."""
        corpus = self.corpus
        sizes = {
            "photos": len(corpus.train),
            "photoless": len(corpus.photoless),
            "sentences": len(corpus.sentences),
        }
        data = sizes | {"relations": list(corpus.relations)}
        return Manifest(
            classes=corpus.classes,
            other_names=corpus.other_names,
            predicates=PREDICATES,
            words=list(self.captions.vocabulary.words),
            object_floor=self.encoder.reader.builder.object_floor,
            alpha=0.5,
            length_power=1.0,
            agreement_weight=self.recipe.agreement_weight,
            name_nodes=MOST_NAMES,
            claim_weights=[[0.0] * len(PhraseFeatures._fields)] * 2,
            phrase_bar=0.0,
            house_style=False,
            search_floor=0.0,
            recipe={**asdict(self.recipe), "data": data, "device": self.encoder.reader.device.type},
        )

    def save(self, folder: Path) -> None:
        stages, reader = self.captions, self.encoder.reader
        branches = [stages.captioner(name) for name in BRANCHES]
        vsrn, hubness = self.search.models()
        writer = torch_writer(branches, self.manifest(), stages.grounding, stages.maker.tables)
        manifest = replace(
            self.manifest(),
            claim_weights=fit_claims(writer, stages.maker, self.corpus.graded),
            phrase_bar=self.recipe.phrase_bar,
            search_floor=self.search.floor(vsrn, hubness),
        )
        writer = torch_writer(branches, manifest, stages.grounding, stages.maker.tables)
        log.info("captions: val CIDEr-D %.1f", HeldOut(self.corpus.val, stages.maker).scores(writer).mean())
        heads = Heads(manifest)
        heads.detector, heads.regions, heads.relations = reader.detector, reader.pooler, reader.relations
        heads.caption_semantic, heads.caption_spatial = branches
        heads.search_picture, heads.search_text, heads.hubness = vsrn.picture, vsrn.text, hubness
        folder.mkdir(parents=True, exist_ok=True)
        if stages.names_folder != SHIPPED_NAMES:
            shutil.copytree(stages.names_folder, folder / "names", dirs_exist_ok=True)
        heads.save(folder)
        stages.grounding.save(folder)
        manifest.save(folder)
