"""All of the GPU's route that a CPU can run: half precision, whole batches, tensors left on the device.

ONNX Runtime's CPU kernels compute most of a half-precision graph in float32, so there it is the graph and
its rounded weights that are tested. torch rounds each activation too.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import onnxruntime
import pytest
import torch

from scenewise_models.engine import Engine
from scenewise_models.errors import SetupError
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.results import CaptionOptions
from scenewise_models.runtime.graphs import GraphSource, on_host
from scenewise_models.runtime.interface import Runtime
from scenewise_models.runtime.onnx_graphs import BoundGraph
from scenewise_models.runtime.onnx_runtime import CPU, OnnxRuntime
from scenewise_models.runtime.torch_device import memory_errors
from scenewise_models.serving.splitting import split_to_fit

TEXTS = ["a cat", "Two people ride their bicycles past a red bus in the rain."]
CAPTION = CaptionOptions(candidates=2, attention=True)
GRAPH = """<ir_version: 9, opset_import: ["": 20]>
doubling (float[n, m] state) => (float[n, m] next_state, float[n, m] scores) {
    next_state = Add(state, state)
    scores = Neg(state)
}"""


@pytest.fixture
def as_gpu(monkeypatch):
    monkeypatch.setattr(Runtime, "on_gpu", True)


@pytest.fixture(scope="module")
def pictures(photos):
    return [decode(photos[name]) for name in ("cat", "cup", "man")]


@pytest.fixture(scope="module")
def exact(pictures):
    engine = Engine(EngineOptions(device="cpu", precision="fp32"))
    return engine.analyse(pictures, CAPTION), engine.embed_texts(TEXTS), engine.search_id


def doubling():
    return onnx.parser.parse_model(GRAPH).SerializeToString()


def test_the_torch_runtime_gives_what_onnx_runtime_gives(pictures, exact):
    engine = Engine(EngineOptions(device="cpu", runtime="torch"))
    assert (engine.precision, engine.search_id) == ("fp32", exact[2])
    assert np.vecdot(engine.embed_texts(TEXTS), exact[1]).min() > 0.9999
    for scene, expected in zip(engine.analyse(pictures, CAPTION), exact[0], strict=True):
        assert scene.vector @ expected.vector > 0.9999
        assert [one.text for one in scene.captions] == [one.text for one in expected.captions]
        assert [thing.label for thing in scene.objects] == [thing.label for thing in expected.objects]
        np.testing.assert_allclose(scene.captions[0].attention, expected.captions[0].attention, atol=1e-3)


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_a_gpu_runs_whole_batches_in_half_precision_with_the_cpus_results(runtime, pictures, exact, as_gpu):
    engine = Engine(EngineOptions(device="cpu", runtime=runtime))
    assert (engine.precision, engine.batch_size, engine.search_id) == ("fp16", 32, exact[2])
    assert np.vecdot(engine.embed_texts(TEXTS), exact[1]).min() > 0.999
    scenes = engine.analyse(pictures, CAPTION)
    assert (
        sum(
            one.captions[0].text == other.captions[0].text
            for one, other in zip(scenes, exact[0], strict=True)
        )
        >= 2
    )
    for scene, expected in zip(scenes, exact[0], strict=True):
        assert scene.vector @ expected.vector > 0.999
        assert len(scene.captions[0].attention) == len(scene.captions[0].text.split())
        for thing, true in zip(scene.objects[:1], expected.objects[:1], strict=True):
            assert (thing.label, thing.box) == (true.label, pytest.approx(true.box, abs=2))


def test_bound_outputs_stay_on_the_device_and_threads_keep_their_own(as_gpu):
    graph = OnnxRuntime("cpu").open(GraphSource(doubling, None, on_device=["next_state"]))

    def twice(start):
        state = np.arange(start, start + 6, dtype=np.float32).reshape(2, 3).T
        first = graph(state=state)
        assert isinstance(first[1], np.ndarray) and not isinstance(first[0], np.ndarray)
        second = graph(state=first[0][np.array([2, 2, 0])])
        return np.array_equal(on_host(second[0]), 4 * state[[2, 2, 0]])

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(twice, range(200)))


def test_int8_is_refused_on_a_gpu(as_gpu):
    with pytest.raises(SetupError, match="int8 runs only on a CPU"):
        Engine(EngineOptions(device="cpu", precision="int8"))


def test_a_gpu_has_every_core_decode_for_it(as_gpu):
    runtime = OnnxRuntime("cpu", threads=12)
    assert (runtime.workers, runtime.decoders) == (2, 12)


def test_a_batch_that_overflows_onnx_runtimes_memory_is_split_and_keeps_its_order():
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": 2**23}))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.log_severity_level = 4
    graph, sizes = BoundGraph(onnxruntime.InferenceSession(doubling(), options, [CPU]), "cpu", []), []

    def run(rows):
        sizes.append(len(rows))
        return graph(state=np.stack(rows))[1][:, 0].tolist()

    rows = [np.full(2**18, row, np.float32) for row in range(11)]
    assert split_to_fit(run, rows) == [-row for row in range(11)]
    assert sizes[:2] == [11, 5] and min(sizes) < 5
    with pytest.raises(MemoryError):
        split_to_fit(run, [np.zeros(2**22, np.float32)])


def test_the_engine_splits_a_batch_for_which_the_device_has_no_room(pictures, monkeypatch):
    engine = Engine(EngineOptions(device="cpu"))
    expected = engine.analyse(pictures), engine.embed_texts(TEXTS)

    def with_room_for_one(encode):
        def limited(batch, **options):
            with memory_errors():
                if len(batch) > 1:
                    raise torch.OutOfMemoryError("CUDA out of memory.")
            return encode(batch, **options)

        return limited

    for name in ("pictures", "texts"):
        monkeypatch.setattr(engine.backbone, name, with_room_for_one(getattr(engine.backbone, name)))
    for scene, whole in zip(engine.analyse(pictures), expected[0], strict=True):
        assert (scene.objects, scene.captions[0].text) == (whole.objects, whole.captions[0].text)
        assert scene.captions[0].confidence == pytest.approx(whole.captions[0].confidence, abs=0.005)
    assert np.vecdot(engine.embed_texts(TEXTS), expected[1]).min() > 0.9999
