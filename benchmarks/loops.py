"""These peers are the loops that a user would write with transformers, in fp32 or on a GPU in fp16."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pillow_heif
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

from scenewise_models.backbone.sizes import TEXT_LENGTH


def _on_device(model: Any, device: str) -> Any:
    return model.to(device, torch.float if device == "cpu" else torch.half).eval()


def _pixels(processor: Any, photos: Sequence[bytes], model: Any) -> torch.Tensor:
    images = [Image.open(io.BytesIO(photo)).convert("RGB") for photo in photos]
    return processor(images, return_tensors="pt").pixel_values.to(model.device, model.dtype)


class SiglipLoop:
    def __init__(self, backbone: Path, device: str = "cpu") -> None:
        pillow_heif.register_heif_opener()
        self._processor = transformers.SiglipImageProcessorPil(resample=Image.Resampling.BILINEAR)
        self._tokenizer = cache(lambda: transformers.AutoTokenizer.from_pretrained(backbone))
        self._model = _on_device(transformers.AutoModel.from_pretrained(backbone), device)

    @torch.inference_mode()
    def embed_pictures(self, photos: Sequence[bytes]) -> NDArray:
        pixels = _pixels(self._processor, photos, self._model)
        return self._model.get_image_features(pixels).pooler_output.numpy(force=True)

    @torch.inference_mode()
    def embed_text(self, text: str) -> NDArray:
        inputs = self._tokenizer()(
            text=[text.lower()],
            padding="max_length",
            max_length=TEXT_LENGTH,
            truncation=True,
            return_tensors="pt",
        )
        return (
            self._model.get_text_features(inputs.input_ids.to(self._model.device))
            .pooler_output[0]
            .numpy(force=True)
        )


class BlipLoop:
    """BLIP base has random weights here, and writes `words` tokens with a beam of 3. Only its time counts."""

    def __init__(self, words: int, device: str = "cpu") -> None:
        config = transformers.BlipConfig(text_config={"num_attention_heads": 12})
        self._model = _on_device(transformers.BlipForConditionalGeneration(config), device)
        self._processor = transformers.BlipImageProcessorPil()
        self._words = words

    @torch.inference_mode()
    def caption(self, photos: Sequence[bytes]) -> NDArray:
        pixels, words = _pixels(self._processor, photos, self._model), self._words
        return self._model.generate(pixels, num_beams=3, min_new_tokens=words, max_new_tokens=words).numpy(
            force=True
        )
