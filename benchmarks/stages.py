"""Where the time goes: each stage on one thread, beside the machine's matrix-multiply peak."""

from collections.abc import Iterator
from statistics import median

import numpy as np
import onnx

from benchmarks.bench import Bench
from benchmarks.table import Line
from benchmarks.timing import latencies
from scenewise_models.engine import Engine
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.serving.backbone import Backbone

ROWS, INPUTS, OUTPUTS = 196, 768, 3072
"""The picture tower's largest product."""


def stages(bench: Bench) -> Iterator[Line]:
    runtime = OnnxRuntime("cpu", threads=1)
    backbone, engine = Backbone(EngineOptions(), runtime), Engine(EngineOptions(device="cpu", threads=1))
    photos, queries = bench.workload.web_jpegs(bench.count(16)), bench.workload.queries(bench.count(48))
    pictures = [decode(photo) for photo in photos]
    size = min(engine.batch_size, len(pictures))
    batches = [pictures[start : start + size] for start in range(0, len(pictures) - size + 1, size)]
    times = {
        "decoding a 640 px JPEG": latencies(decode, photos),
        "decoding a 12 MP JPEG": latencies(decode, bench.workload.camera_jpegs(bench.count(8))),
        "the picture tower": latencies(lambda picture: backbone.pictures(picture.pixels[None]), pictures),
        "with objects and the vector": latencies(
            lambda picture: engine.analyse([picture], caption=None), pictures
        ),
        "with the caption too": latencies(lambda picture: engine.analyse([picture]), pictures),
        f"the same for each of a batch of {size}": [one / size for one in latencies(engine.analyse, batches)],
        "the text tower": latencies(lambda query: backbone.texts([query]), queries),
        "with the text's vector": latencies(lambda query: engine.embed_texts([query]), queries),
    }
    for stage, measured in times.items():
        yield Line(f"One thread: {stage}", "ms", median(measured))
    yield Line(
        "One thread: fp32 matrix-multiply peak", "GMAC/s", _peak(runtime, "MatMul", "float32", "float32")
    )
    yield Line(
        "One thread: int8 matrix-multiply peak", "GMAC/s", _peak(runtime, "MatMulInteger", "uint8", "int8")
    )


def _peak(runtime: OnnxRuntime, operator: str, input_type: str, weight_type: str) -> float:
    x = np.ones((ROWS, INPUTS), input_type)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(operator, ["x", "w"], ["y"])],
        "product",
        [onnx.helper.make_tensor_value_info("x", onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [onnx.helper.make_empty_tensor_value_info("y")],
        [onnx.numpy_helper.from_array(np.ones((INPUTS, OUTPUTS), weight_type), "w")],
    )
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 21)])
    session = runtime.session(model.SerializeToString())
    milliseconds = min(latencies(lambda feed: session.run(None, feed), [{"x": x}] * 50))
    return ROWS * INPUTS * OUTPUTS / milliseconds / 1e6
