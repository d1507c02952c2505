"""Starting where the GPU cannot be used, and what the images hold for such a start."""

import re
from pathlib import Path

import onnxruntime
import pytest
import torch

from scenewise_models.errors import SetupError
from scenewise_models.runtime.interface import Runtime
from scenewise_models.runtime.onnx_runtime import CPU, CUDA, OnnxRuntime
from scenewise_models.runtime.torch_device import choose_device
from scenewise_models.runtime.torch_runtime import TorchRuntime

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or CUDA in onnxruntime.get_available_providers(), reason="CUDA is here"
)
NO_KERNEL = (
    "CUDA error cudaErrorNoKernelImageForDevice:no kernel image is available for execution on the device"
)


@pytest.fixture
def offered(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])


@pytest.fixture
def card(offered, monkeypatch):
    """Makes every session claim to be on CUDA. The given function then changes or refuses its results."""

    def install(finish):
        class Session(onnxruntime.InferenceSession):
            def __init__(self, model, options, providers, **settings):
                super().__init__(model, options, [CPU], **settings)

            def get_providers(self):
                return [CUDA, CPU]

            def run(self, *arguments):
                return finish(super().run(*arguments))

        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)

    return install


def failing(message):
    def finish(_):
        raise RuntimeError(message)

    return finish


def assert_refused_or_on_the_cpu(runtime, reason, caplog):
    with pytest.raises(SetupError, match=f"cuda:0 did not start.*{reason}"):
        runtime("cuda")
    assert runtime("auto").device == "cpu"
    assert re.search(f"Running on the CPU. cuda:0 did not start.*{reason}", caplog.text)


def test_a_card_that_works_is_used(card):
    card(lambda results: results)
    assert OnnxRuntime("auto").device == "cuda:0"


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        (failing(NO_KERNEL), "no kernels for that card"),
        (failing("Failed to load libcudnn.so.9"), "libcudnn"),
        (lambda results: [0 * results[0]], "came out wrong"),
    ],
)
def test_a_card_that_opens_a_graph_but_cannot_run_it_is_not_used(finish, reason, card, caplog):
    card(finish)
    assert_refused_or_on_the_cpu(OnnxRuntime, reason, caplog)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_is_offered_but_does_not_load_is_not_used(offered, caplog):
    assert_refused_or_on_the_cpu(OnnxRuntime, "its libraries did not load", caplog)


def test_a_card_that_torch_lists_but_cannot_run_is_not_used(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert_refused_or_on_the_cpu(TorchRuntime, "The cause", caplog)
    assert choose_device("auto").type == "cpu"


def test_torch_passes_the_trial_on_a_device_that_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "as_tensor", lambda array, device: torch.from_numpy(array))
    assert choose_device("cuda").type == "cuda"


def test_without_cuda_torch_takes_the_cpu_for_auto_and_refuses_cuda():
    assert TorchRuntime("auto").device == "cpu"
    with pytest.raises(SetupError, match="torch finds no device cuda:1"):
        TorchRuntime("cuda:1")


@pytest.mark.parametrize(("target", "on_gpu"), [("cpu", False), ("gpu", False), ("gpu", True)])
def test_an_image_holds_every_precision_that_its_start_may_try(target, on_gpu, monkeypatch):
    monkeypatch.setattr(Runtime, "on_gpu", on_gpu)
    stage = (Path(__file__).parents[2] / "Dockerfile").read_text().partition(f"AS {target}")[2]
    prepared = re.search(r"for precision in ([\w ]+);", stage)[1].split()
    assert set(OnnxRuntime("cpu").precisions("auto")) <= set(prepared)
