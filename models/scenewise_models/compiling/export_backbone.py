"""Regenerates the shipped files from the torch towers: weightless graphs, calibration and reference."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxscript.optimizer
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from safetensors.torch import save
from torch import Tensor, nn

from scenewise_models.backbone.merging import fit_probe
from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.backbone.source import SALIENCE
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.backbone.towers import PictureTower, TextTower
from scenewise_models.compiling.backbone import (
    PICTURE_GRAPH,
    REFERENCE,
    REFERENCE_TEXT,
    STATISTICS,
    TEXT_GRAPH,
)

OPSET = 23
"""The first with a fused Attention."""
CALIBRATION_BATCH = 8
READS_THE_SAME_AS_KEY = ("q_proj", "v_proj")


class _TextFromWords(TextTower):
    forward = TextTower.encode  # type: ignore[assignment]


@torch.no_grad()
def export_backbone(
    folder: Path, out_dir: Path, pictures: NDArray[np.uint8], captions: Sequence[str]
) -> None:
    """`pictures` [n, 224, 224, 3] and `captions` calibrate int8 and merging; a hundred of each will do."""
    out_dir.mkdir(parents=True, exist_ok=True)
    picture_tower, text_tower, tokenizer = (
        PictureTower.load(folder),
        TextTower.load(folder),
        Tokenizer(folder),
    )
    pixels, ids = torch.tensor(np.asarray(pictures)), torch.from_numpy(tokenizer.encode(captions)[0])
    (out_dir / STATISTICS).write_bytes(
        save(input_statistics(picture_tower, pixels) | input_statistics(text_tower, ids))
    )

    _, middle, final = torch.cat([picture_tower(part)[0] for part in pixels.split(CALIBRATION_BATCH)]).chunk(
        3, -1
    )
    probe = fit_probe(middle, picture_tower.pool(final)[1].mean(1)).half()
    (out_dir / SALIENCE).write_bytes(save({"probe": probe}))
    picture_tower.salience_probe.copy_(probe)

    card, sentence = _test_card(), torch.from_numpy(tokenizer.encode([REFERENCE_TEXT])[0])
    reference = {"pixels": card, "picture": picture_tower(card)[1], "text": text_tower(sentence)[1]}
    (out_dir / REFERENCE).write_bytes(save(reference))

    words = text_tower.text_model.embeddings.token_embedding(ids[:2])
    distance, batched = {"merge_distance": torch.tensor(0.1)}, ({0: "batch"}, None)
    graph = weightless(picture_tower, {"pixels": pixels[:2]} | distance, ["tokens", "pooled"], batched)
    onnx.save(graph, out_dir / PICTURE_GRAPH)
    from_words = _TextFromWords(text_tower.text_model).eval()
    onnx.save(weightless(from_words, {"words": words} | distance, ["pooled"], batched), out_dir / TEXT_GRAPH)


def input_statistics(tower: nn.Module, inputs: Tensor) -> dict[str, Tensor]:
    """Returns the mean and spread of each linear layer's input channels, over the ordinary tokens."""
    moments: dict[str, list[Tensor]] = defaultdict(list)

    def record(name: str, seen: Tensor) -> None:
        rows = seen.flatten(0, 1)
        peaks = rows.abs().amax(1)
        rows = rows[peaks <= 10 * peaks.quantile(0.25)]  # A few tokens are a thousand times the rest.
        moments[name].append(torch.stack([rows.mean(0), rows.square().mean(0)]))

    hooks = [
        layer.register_forward_pre_hook(lambda _, arguments, name=name: record(name, arguments[0]))
        for name, layer in tower.named_modules()
        if isinstance(layer, nn.Linear) and ".encoder." in name and not name.endswith(READS_THE_SAME_AS_KEY)
    ]
    for batch in inputs.split(CALIBRATION_BATCH):
        tower(batch)
    for hook in hooks:
        hook.remove()
    statistics = {}
    for name, batches in moments.items():
        mean, square = torch.stack(batches).mean(0)
        statistics[name] = torch.stack([mean, (square - mean**2).clamp(min=0).sqrt()]).half()
    return statistics


def _test_card() -> Tensor:
    """Draws colour ramps under rings and a chequerboard [1, 224, 224, 3]. Nobody holds rights in it."""
    y, x = torch.meshgrid([torch.linspace(0, 1, INPUT_SIDE)] * 2, indexing="ij")
    rings = torch.cos(40 * torch.hypot(x - 0.4, y - 0.6)) / 2 + 0.5
    squares = ((x * 5).floor() + (y * 5).floor()) % 2
    return (torch.stack([x * rings, y, squares], dim=-1)[None] * 255).to(torch.uint8)


def weightless(
    tower: nn.Module, examples: dict[str, Tensor], outputs: list[str], dynamic_shapes: tuple | None = None
) -> onnx.ModelProto:
    program = torch.onnx.export(
        tower,
        tuple(examples.values()),
        input_names=list(examples),
        output_names=outputs,
        dynamic_shapes=dynamic_shapes,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    model = program.model
    # As inputs, the weights keep their names: the optimiser can neither fold nor merge them.
    for name, _ in tower.named_parameters():
        weight = model.graph.initializers.pop(name, None)
        if weight is not None and weight.uses():
            weight.const_value = None
            model.graph.inputs.append(weight)
    onnxscript.optimizer.optimize(model)
    ClearMetadataAndDocStringPass()(model)  # Stack traces, with this machine's paths.
    proto = ir.to_proto(model)
    del proto.graph.value_info[:]
    for port in [*proto.graph.input, *proto.graph.output, *proto.graph.initializer]:
        del port.metadata_props[:]
    return proto
