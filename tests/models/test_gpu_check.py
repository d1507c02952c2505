"""`python -m benchmarks.gpu`, rehearsed on the CPU."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onnxruntime
import pytest
from benchmarks.gpu.agreement import compare
from benchmarks.gpu.host_work import STAGES, host_work
from safetensors.numpy import load_file, save_file

from scenewise_models.engine import Engine
from scenewise_models.evaluation.splits import read_split
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.onnx_runtime import CUDA


def check(data, *arguments, variables=None):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", "--data", data, "--photos", "2", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        check=False,
    )


def test_offline_it_compares_and_times_with_random_weights_and_says_so(small_data_dir, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    run = check(small_data_dir, "--device", "cpu", "--precision", "fp16", variables=offline)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "cpu in fp16" in run.stdout and "SEEDED RANDOM" in run.stdout
    assert len(re.findall(r"Least cosine, \w+ \| (0\.99[5-9]|1\.0)", run.stdout)) == 2
    assert len(re.findall(r"photos/s \| [\d.]+x \|", run.stdout)) == 2


def test_an_engine_agrees_with_itself_and_not_with_a_faulty_one(small_data_dir, tmp_path):
    photos = read_split(small_data_dir, "coco/val", 2).photos
    inputs = [photo.path.read_bytes() for photo in photos], [photo.captions for photo in photos]
    weights = shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "weights")
    encoder = load_file(weights / "search_picture.safetensors")
    encoder["residual.standard.scale"] *= 30
    save_file(encoder, weights / "search_picture.safetensors")
    sound, faulty = (Engine(EngineOptions(weights=one, device="cpu")) for one in (None, weights))
    same = compare(sound, sound, *inputs)
    assert same.holds and same.same_captions == 1 and same.cider > 10
    assert not replace(same, cider=same.cider - 1.1).holds
    assert not compare(faulty, sound, *inputs).holds


def test_a_beam_search_copies_less_than_the_probabilities_of_one_step(photos):
    lines = {
        line.work: line.ours
        for line in host_work([photos["cat"], photos["cup"], photos["dog"], photos["man"]], 4)
    }
    assert min(lines[f"Host time: {stage}"] for stage in STAGES) > 0
    assert 0 < 1e3 * lines["Copied: the beam search"] < 2 * 3 * 4 * len(Manifest.load(SHIPPED_WEIGHTS).words)


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="this ONNX Runtime has CUDA")
def test_without_a_gpu_it_stops_with_the_remedy(small_data_dir):
    run = check(small_data_dir)
    assert (run.returncode, run.stdout) == (1, "")
    assert 'pip install ".[gpu]"' in run.stderr
