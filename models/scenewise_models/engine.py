"""The models as the service sees them: pictures to scenes, and texts to search vectors."""

from collections.abc import Container, Sequence
from functools import partial
from threading import Lock, get_ident

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenewise_models import model_ids
from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.detailed.writer import DetailedWriter
from scenewise_models.detectors.interface import Detector
from scenewise_models.detectors.selection import open_detector
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.matching import MatchRule
from scenewise_models.naming.own_names import read_own_names
from scenewise_models.naming.tables import NameTables, names_folder, prompt
from scenewise_models.options import TOWERS, EngineOptions, Tower
from scenewise_models.pictures.decoding import IMAGE_SIDE, Picture
from scenewise_models.reading.reader import Reader
from scenewise_models.results import USUAL_CAPTION, Caption, CaptionOptions, Scene
from scenewise_models.runtime.selection import open_runtime
from scenewise_models.serving.backbone import Backbone
from scenewise_models.serving.heads import ServedHeads
from scenewise_models.serving.smolvlm import open_smolvlm
from scenewise_models.serving.splitting import split_to_fit


def prepare(options: EngineOptions, *, detailed: bool = False) -> None:
    """Downloads, builds and tries all that an Engine with these options needs, so that it starts quickly."""
    engine = Engine(options)
    if detailed:
        engine.detailed_writer()


class Engine:
    """It is thread-safe, and warm once built. If it cannot start, a SetupError names the remedy.

    A command that expects only pictures or only texts names that one of the `towers`, and starts sooner.
    Nothing is warmed then, and the other's graphs open if they are used.
    """

    search_id: str
    """Vectors with the same id can be searched together."""
    earlier_search_ids: set[str]
    """The ids of the shipped weights that these replace. Every vector stays close to the backbone's own, so
    their pictures' vectors answer this engine's queries nearly as well, until they are renewed."""
    caption_id: str
    quotes: bool
    """Captions quote a picture's main words, unless the weights were tuned to a style of their own."""
    search_floor: float
    """A photo that scores less is almost never what the query asks for, whatever its caption says."""
    dimensions: int
    device: str
    workers: int
    """How many threads should call it at once."""
    decoders: int
    """How many threads should decode pictures for it."""
    picture_side: int
    """The `side` at which to decode them."""
    batch_size: int
    """The largest batch worth passing."""

    def __init__(self, options: EngineOptions, towers: Sequence[Tower] = TOWERS) -> None:
        weights, runtime = options.weights or SHIPPED_WEIGHTS, open_runtime(options)
        # A wrong folder or detector should fail before the backbone's download, not after.
        self.search_floor, tables = (
            Manifest.load(weights).search_floor,
            NameTables.load(names_folder(weights)),
        )
        self._mean_picture, self.dimensions = tables.mean_picture, len(tables.mean_picture)
        own_names = read_own_names(options.names, tables.lexicon) if options.names else []
        detector = open_detector(options, runtime)
        identity = detector.identity if detector else None
        self.caption_id, self.search_id = (
            model_ids.caption_id(weights, identity, options.names),
            model_ids.search_id(weights, identity),
        )
        self.earlier_search_ids = (
            set() if options.weights else model_ids.earlier_search_ids(identity) - {self.search_id}
        )
        self.device, self.batch_size = runtime.device, runtime.batch_size
        self.workers, self.decoders = runtime.workers, runtime.decoders
        self.backbone = Backbone(options, runtime, towers)
        if own_names:
            prompts = list(map(prompt, own_names))
            tables = tables.with_names(own_names, self.backbone.kept_text_vectors(prompts, options.cache_dir))
        self._lexicon = tables.lexicon
        self.heads = ServedHeads(weights, tables, options.cache_dir, self.precision, runtime, towers)
        self.quotes = not self.heads.manifest.house_style
        self.detector: Detector = detector or self.heads.detector
        self.reader = Reader(runtime.threads_each)
        self.picture_side = max(IMAGE_SIDE, self.detector.side)
        self._options, self._runtime, self._loading = options, runtime, Lock()
        self._detailed: DetailedWriter | None = None
        self._busy_threads: set[int] = set()
        if set(towers) == set(TOWERS):
            self._warm_up()

    @property
    def precision(self) -> str:
        return self.backbone.precision

    @property
    def things(self) -> Container[str]:
        """The lexicon's names in lower case, in the singular and the plural."""
        return self._lexicon.forms

    def use_all_cores_when_alone(self) -> None:
        """A server calls this to finish a lone picture sooner, at the price of a second picture tower."""
        self.backbone.use_all_cores_when_alone()
        self._warm_up()

    def analyse(
        self,
        pictures: Sequence[Picture],
        caption: CaptionOptions | None = USUAL_CAPTION,
        *,
        more_to_come: bool = False,
    ) -> list[Scene]:
        """With `more_to_come`, the other workers' cores are left to them, although they may be idle now."""
        self._busy_threads.add(get_ident())
        alone = len(self._busy_threads) == 1 and not more_to_come
        try:
            return split_to_fit(partial(self._analyse, caption=caption, alone=alone), pictures)
        finally:
            self._busy_threads.remove(get_ident())

    def detailed_captions(
        self, picture: Picture, scene: Scene, options: CaptionOptions
    ) -> tuple[Caption, ...]:
        """Returns the candidates, best first. `scene` is the picture's own, with any text that was read."""
        pooled = (
            self.backbone.pictures(picture.pixels[None]).pooled
            if scene.pooled is None
            else scene.pooled[None]
        )
        (found,) = self.heads.recogniser.recognise(pooled, [picture.pixels])
        return self.detailed_writer().write(picture, found, scene, options)

    def detailed_writer(self) -> DetailedWriter:
        """The first call downloads, builds and loads SmolVLM, or raises SetupError."""
        with self._loading:
            self._detailed = self._detailed or DetailedWriter(
                open_smolvlm(self._options, self._runtime),
                self._lexicon,
                lambda texts: self.backbone.texts(texts).pooled,
            )
            return self._detailed

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Returns unit vectors [n, dimensions]."""
        vectors = split_to_fit(lambda part: self.heads.text_vectors(self.backbone.texts(part)), texts)
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

    def match_rule(self, text_vector: NDArray[np.float32]) -> MatchRule:
        return MatchRule(self.search_floor, float(text_vector @ self._mean_picture))

    def _warm_up(self) -> None:
        blank = Image.new("RGB", (INPUT_SIDE, INPUT_SIDE))
        self.analyse([Picture(np.asarray(blank), blank, *blank.size)])
        self.embed_texts(["a photo"])
        _ = self.things

    def _analyse(
        self, pictures: Sequence[Picture], caption: CaptionOptions | None, alone: bool
    ) -> list[Scene]:
        pixels = np.stack([picture.pixels for picture in pictures])
        features = self.backbone.pictures(pixels, alone=alone)
        found = self.detector([picture.image for picture in pictures], *features)
        sizes = [(picture.width, picture.height) for picture in pictures]
        return self.heads.scenes(features, found, self.detector.names, sizes, caption, list(pixels))
