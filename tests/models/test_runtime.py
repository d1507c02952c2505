"""Choosing a device, and the cache of compiled models."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest

from scenewise_models.compiling.cache import compiled
from scenewise_models.errors import SetupError
from scenewise_models.runtime.onnx_runtime import CUDA, OnnxRuntime


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="this ONNX Runtime has CUDA")
def test_without_cuda_auto_takes_the_cpu_and_cuda_is_refused():
    assert OnnxRuntime("auto").device == "cpu"
    with pytest.raises(SetupError, match=r"\.\[gpu\]"):
        OnnxRuntime("cuda:1")


@pytest.mark.parametrize(("device", "threads"), [("gpu", None), ("cuda:x", None), ("cpu", 0)])
def test_bad_settings_are_refused(device, threads):
    with pytest.raises(SetupError):
        OnnxRuntime(device, threads)


def test_a_missing_runtime_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SetupError, match=r'pip install "\.\[cpu\]"'):
        OnnxRuntime()


def test_callers_at_once_share_one_build(tmp_path):
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.2)
        (folder / "graph").write_text("whole")

    with ThreadPoolExecutor(3) as callers:
        read = callers.map(lambda _: (compiled(tmp_path, "folder", build) / "graph").read_text(), range(3))
    assert list(read) == ["whole"] * 3
    assert len(builds) == 1


def test_a_failed_build_leaves_nothing_behind(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise OSError("No space left on device")

    with pytest.raises(SetupError, match="No space left"):
        compiled(tmp_path, "folder", fail)
    assert not (compiled(tmp_path, "folder", lambda _: None) / "half").exists()


@pytest.mark.parametrize("name", ["graph", "checksums.json"])
@pytest.mark.parametrize("damage", [b"", b"whale", None], ids=["emptied", "changed", "deleted"])
def test_a_damaged_model_is_built_again(name, damage, tmp_path, caplog):
    def build(folder):
        (folder / "graph").write_text("whole")

    file = compiled(tmp_path, "model", build) / name
    file.unlink() if damage is None else file.write_bytes(damage)
    assert (compiled(tmp_path, "model", build) / "graph").read_text() == "whole"
    assert "is damaged, and is built again" in caplog.text
