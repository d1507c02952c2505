"""A torch module as an ONNX graph that takes each weight as an input, under the weight's own name."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

_OPSET = 20

Example = tuple[Tensor, dict[int, str]]
"""An input, and the names of its axes that vary."""


def trace(module: nn.Module, inputs: Mapping[str, Example], outputs: Sequence[str]) -> onnx.ModelProto:
    # The tracing exporter takes seconds where `dynamo=True` takes over a minute, and the latter
    # fixes the sequence length of every GRU after the first.
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            traced,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
            opset_version=_OPSET,
            export_params=False,
            keep_initializers_as_inputs=True,  # Or weights that happen to be equal are merged.
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(traced.getvalue())
