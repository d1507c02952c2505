"""The part of a library in this process that needs no collections, so that a command can use it at once."""

from collections.abc import Sequence
from dataclasses import replace

from scenewise.domain.photos import Description
from scenewise.pipeline.cache import create_cache
from scenewise.pipeline.detailed import DetailedCaptions
from scenewise.pipeline.files import PictureFile
from scenewise.pipeline.inference import Inference
from scenewise.settings import PipelineSettings
from scenewise_models.engine import Engine
from scenewise_models.options import TOWERS, Tower
from scenewise_models.results import CaptionOptions, Scene


class LocalDescriber:
    """This implements `interface.Describer`."""

    def __init__(self, settings: PipelineSettings, towers: Sequence[Tower] = TOWERS) -> None:
        """Load the models, which blocks for seconds, or for minutes if they must be downloaded."""
        cache = create_cache(settings)  # This comes first, so that a wrong URL is refused before a download.
        self._engine = Engine(settings, towers)
        self.inference = Inference(self._engine, cache, settings)
        self._detailed = DetailedCaptions(self.inference, cache)

    async def caption_id(self) -> str:
        return self._engine.caption_id

    async def describe(self, image: bytes, options: CaptionOptions) -> Description:
        return Description.of(await self.scene(image, options))

    async def scene(self, image: bytes, options: CaptionOptions, *, whole: bool = True) -> Scene:
        """Without `whole`, the scene may lack its `text`. A detailed caption takes the quick one's place."""
        if options.style == "quick":
            file = await PictureFile.of(image, self._engine.detector.side)
            return await self.inference.describe_and_read(file, options, whole=whole)
        file = await PictureFile.of(image, self._engine.picture_side)
        quick = CaptionOptions(options.word_limit, people=options.people)
        scene = await self.inference.describe_and_read(file, quick)
        return replace(scene, captions=await self._detailed.captions(file, scene, options))
