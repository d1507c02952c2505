"""Choosing a device, and the cache of built forms."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest

from scenewise_models.compiling.cache import cached_form
from scenewise_models.errors import SetupError
from scenewise_models.runtime.onnx_runtime import CUDA, Runtime


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="this ONNX Runtime has CUDA")
def test_without_cuda_auto_takes_the_cpu_and_cuda_is_refused():
    assert Runtime("auto").device == "cpu"
    with pytest.raises(SetupError, match=r"\.\[gpu\]"):
        Runtime("cuda:1")


@pytest.mark.parametrize(("device", "threads"), [("gpu", None), ("cuda:x", None), ("cpu", 0)])
def test_bad_settings_are_refused(device, threads):
    with pytest.raises(SetupError):
        Runtime(device, threads)


def test_a_missing_runtime_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SetupError, match=r'pip install "\.\[cpu\]"'):
        Runtime()


def test_callers_at_once_share_one_build(tmp_path):
    builds = []

    def build(form):
        builds.append(form)
        time.sleep(0.2)
        (form / "graph").write_text("whole")

    with ThreadPoolExecutor(3) as callers:
        read = callers.map(lambda _: (cached_form(tmp_path, "form", build) / "graph").read_text(), range(3))
    assert list(read) == ["whole"] * 3
    assert len(builds) == 1


def test_a_failed_build_leaves_nothing_behind(tmp_path):
    def fail(form):
        (form / "half").touch()
        raise OSError("No space left on device")

    with pytest.raises(SetupError, match="No space left"):
        cached_form(tmp_path, "form", fail)
    assert not list(cached_form(tmp_path, "form", lambda _: None).iterdir())
