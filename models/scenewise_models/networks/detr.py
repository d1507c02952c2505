"""transformers' DETR (Carion et al., ECCV 2020), from uint8 pixels to corner boxes."""

import re
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _without_timm(name: str) -> str:
    """The checkpoint's ResNet has timm's names. transformers' own ResNet spares users that dependency."""
    name = name.replace("conv_encoder.model.conv1", "model.embedder.embedder.convolution")
    name = name.replace("conv_encoder.model.bn1", "model.embedder.embedder.normalization")
    name = name.replace("downsample.0", "shortcut.convolution").replace(
        "downsample.1", "shortcut.normalization"
    )
    name = re.sub(
        r"conv_encoder\.model\.layer(\d)", lambda n: f"model.encoder.stages.{int(n[1]) - 1}.layers", name
    )
    name = re.sub(r"\.conv(\d)", lambda n: f".layer.{int(n[1]) - 1}.convolution", name)
    return re.sub(r"\.bn(\d)", lambda n: f".layer.{int(n[1]) - 1}.normalization", name)


class DetrNetwork(nn.Module):
    outputs = ("probabilities", "boxes")

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        resnet = {"model_type": "resnet", "out_features": ["stage4"]}
        config = transformers.DetrConfig.from_dict({"backbone_config": resnet, "num_labels": 91})
        weights = {_without_timm(name): tensor for name, tensor in load_file(checkpoint).items()}
        weights = {name: one for name, one in weights.items() if not name.endswith("num_batches_tracked")}
        self.detr = transformers.DetrForObjectDetection.from_pretrained(
            None, config=config, state_dict=weights, attn_implementation="eager"
        )
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 RGB [B, H, W, 3] -> class probabilities [B, 100, 91], and corner boxes [B, 100, 4]."""
        colours = pixels.float() / 255
        found = self.detr(
            ((colours - colours.new_tensor(_MEAN)) / colours.new_tensor(_SPREAD)).permute(0, 3, 1, 2)
        )
        centre, size = found.pred_boxes.split(2, -1)
        return found.logits.softmax(-1)[..., :-1], torch.cat([centre - size / 2, centre + size / 2], -1)
