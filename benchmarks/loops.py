"""These peers are the loops that a user would write with transformers."""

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


def _on_device(model: Any, device: str, dtype: torch.dtype | None) -> Any:
    return model.to(device, dtype or (torch.float if device == "cpu" else torch.half)).eval()


def _pixels(processor: Any, photos: Sequence[bytes], model: Any) -> torch.Tensor:
    images = [Image.open(io.BytesIO(photo)).convert("RGB") for photo in photos]
    return processor(images, return_tensors="pt").pixel_values.to(model.device, model.dtype)


class SiglipLoop:
    def __init__(self, backbone: Path, device: str = "cpu", dtype: torch.dtype | None = None) -> None:
        pillow_heif.register_heif_opener()
        self._processor = transformers.SiglipImageProcessorPil(resample=Image.Resampling.BILINEAR)
        self._tokenizer = cache(lambda: transformers.AutoTokenizer.from_pretrained(backbone))
        self.model = _on_device(transformers.AutoModel.from_pretrained(backbone), device, dtype)

    def pixels(self, photos: Sequence[bytes]) -> torch.Tensor:
        return _pixels(self._processor, photos, self.model)

    def token_ids(self, text: str) -> torch.Tensor:
        padded = {"padding": "max_length", "max_length": TEXT_LENGTH, "truncation": True}
        return self._tokenizer()([text.lower()], **padded, return_tensors="pt").input_ids.to(
            self.model.device
        )

    @torch.inference_mode()
    def embed_pictures(self, photos: Sequence[bytes]) -> NDArray:
        return self.model.get_image_features(self.pixels(photos)).pooler_output.float().numpy(force=True)

    @torch.inference_mode()
    def embed_text(self, text: str) -> NDArray:
        return self.model.get_text_features(self.token_ids(text)).pooler_output[0].float().numpy(force=True)


class BlipLoop:
    """BLIP base has random weights here, and writes `words` tokens with a beam of 3. Only its time counts."""

    def __init__(self, words: int, device: str = "cpu", dtype: torch.dtype | None = None) -> None:
        config = transformers.BlipConfig(text_config={"num_attention_heads": 12})
        self._model = _on_device(transformers.BlipForConditionalGeneration(config), device, dtype)
        self._processor = transformers.BlipImageProcessorPil()
        self._words = words

    @torch.inference_mode()
    def caption(self, photos: Sequence[bytes]) -> NDArray:
        pixels, words = _pixels(self._processor, photos, self._model), self._words
        return self._model.generate(pixels, num_beams=3, min_new_tokens=words, max_new_tokens=words).numpy(
            force=True
        )
