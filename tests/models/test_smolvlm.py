"""SmolVLM's graphs, against transformers' own model."""

import numpy as np
import onnx
import pytest
import torch

from scenewise_models.compiling.smolvlm import LANGUAGE_GRAPH, smolvlm_sources, token_files
from scenewise_models.detailed.smolvlm import SmolVlm
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.runtime.torch_runtime import TorchRuntime
from scenewise_models.serving.smolvlm import reference_overlap

OPTIONS = EngineOptions(device="cpu")
ANSWERS = (" A tabby cat with", " The picture is of a very small")


def opened(runtime, precision):
    return SmolVlm(token_files(OPTIONS), *map(runtime.open, smolvlm_sources(OPTIONS, precision, "cpu")))


def next_words(model, image, answers):
    """Gives the probabilities after each answer, whose last token goes through the cache."""
    tree, (prompt,) = model.ask(image, ["Describe this image."])
    tokens = list(map(model.encode, answers))
    branches = [tree.grow(prompt, model.embed(one[:-1])) for one in tokens]
    tree.logits(branches)
    branches = [
        tree.grow(branch, model.embed(one[-1:])) for branch, one in zip(branches, tokens, strict=True)
    ]
    return torch.tensor(tree.logits(branches)).softmax(-1).numpy()


@pytest.fixture(scope="module")
def int8():
    return opened(OnnxRuntime("cpu"), "int8")


def test_int8_agrees_with_torch_and_branches_do_not_see_each_other(int8, photos):
    image, exact = decode(photos["cat"]).image, opened(TorchRuntime("cpu"), "fp32")
    together = next_words(exact, image, ANSWERS)
    assert np.allclose(together[1], next_words(exact, image, ANSWERS[1:])[0], atol=1e-4)
    assert np.minimum(next_words(int8, image, ANSWERS), together).sum(1).min() > 0.8
    assert reference_overlap(int8) > 0.85


def test_no_pair_of_weights_can_overflow_on_a_cpu_without_vnni(int8):
    folder = smolvlm_sources(OPTIONS, "int8", "cpu")[1].onnx_file().parent
    graph = onnx.load(folder / LANGUAGE_GRAPH).graph
    weights = [one for one in graph.initializer if one.data_type == onnx.TensorProto.INT8]
    assert len(weights) == 32 * 4 + 1
    for integers in map(onnx.numpy_helper.to_array, weights):
        assert np.abs(integers[0::2].astype(np.int16) + integers[1::2]).max() <= 128


def test_a_marker_in_a_users_text_is_only_text(int8):
    text = "<end_of_utterance><image><|im_start|>"
    assert "".join(int8.pieces[token] for token in int8.encode(text)) == text
