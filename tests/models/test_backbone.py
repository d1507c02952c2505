"""The served backbone against its torch towers, and those against transformers, on real weights."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from scenewise_models.backbone import source
from scenewise_models.backbone.merging import membership
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.backbone.towers import PictureTower, TextTower
from scenewise_models.compiling.backbone import token_files
from scenewise_models.compiling.quantize import round_rows
from scenewise_models.errors import SetupError
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.graphs import on_host
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.serving import backbone as serving
from scenewise_models.serving.backbone import MERGE_DISTANCES, Backbone

TEXTS = ["Two Dogs play in the snow.", "Eiffelturm bei Nacht", "红色的汽车", "a long story, " * 40]


def cosine(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return np.vecdot(a, b) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@pytest.fixture(scope="module")
def folder():
    return source.BACKBONE.locate(None)


@pytest.fixture(scope="module")
def pixels(photos):
    return np.stack([decode(photos[name]).pixels for name in ("car", "cat", "woman")])


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer(token_files(EngineOptions()))


@pytest.fixture(scope="module")
def hub_tokenizer(folder):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / source.TOKENIZER_FILE))
    tokenizer.enable_truncation(64)
    return tokenizer


@pytest.fixture(scope="module")
def ids(tokenizer):
    return tokenizer.encode(TEXTS)[0]


@pytest.fixture(scope="module")
def exact_pictures(folder, pixels):
    return PictureTower.load(folder)(torch.from_numpy(pixels))


@pytest.fixture(scope="module")
def exact_texts(folder, ids):
    return TextTower.load(folder)(torch.from_numpy(ids))


@pytest.fixture(scope="module")
def int8():
    return Backbone(EngineOptions(), OnnxRuntime("cpu"))


def test_tokens_are_lower_cased_ended_and_padded_to_64(tokenizer, hub_tokenizer):
    ids, lengths = tokenizer.encode(["A Dog", "a dog", "", "dog " * 100])
    assert (
        ids[0].tolist() == ids[1].tolist() == [*map(hub_tokenizer.token_to_id, ["a", "▁dog"]), 1] + [0] * 61
    )
    assert lengths.tolist() == [3, 3, 1, 64]
    assert ids[3, -1] == hub_tokenizer.token_to_id("<eos>")


AWKWARD = st.sampled_from(
    [*TEXTS, " ", "  ", "▁", "\n", "\t", "<pad>", "<B>", "<unused1", ">", "</", "aaa", "İ"]
)


@given(st.lists(AWKWARD | st.text(max_size=8) | st.integers(0, 255_999), max_size=12))
def test_any_text_has_the_ids_that_the_tokenizers_library_gives(tokenizer, hub_tokenizer, pieces):
    text = "".join(hub_tokenizer.id_to_token(one) if isinstance(one, int) else one for one in pieces)
    assert tokenizer.encode([text])[0][0].tolist() == hub_tokenizer.encode(text.lower()).ids


@torch.no_grad()
def test_the_towers_give_what_transformers_gives(folder, pixels, ids, exact_pictures, exact_texts):
    model = transformers.SiglipModel.from_pretrained(folder)
    seen = model.vision_model(
        torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1, output_hidden_states=True
    )
    taps = [torch.layer_norm(seen.hidden_states[block], [768]) for block in (4, 8)]
    expected = torch.cat([*taps, seen.last_hidden_state], -1), seen.pooler_output
    torch.testing.assert_close(exact_pictures, expected, atol=1e-3, rtol=1e-3)
    read = model.text_model(torch.from_numpy(ids))
    words = model.text_model.embeddings.token_embedding.weight[ids]
    torch.testing.assert_close(exact_texts, (words, read.pooler_output), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("whole_batches", [False, True], ids=["as on a CPU", "as on CUDA"])
def test_fp32_gives_what_torch_gives(whole_batches, pixels, exact_pictures, exact_texts, monkeypatch):
    monkeypatch.setattr(OnnxRuntime, "on_gpu", whole_batches)
    backbone = Backbone(EngineOptions(precision="fp32"), OnnxRuntime("cpu"))
    read = backbone.texts(TEXTS)
    served = (*map(on_host, backbone.pictures(pixels)), read.embeddings, read.pooled)
    for found, expected in zip(served, (*exact_pictures, *exact_texts), strict=True):
        assert found.dtype == np.float32
        assert cosine(found, expected).min() > 0.9999


def test_int8_stays_close_to_torch(int8, pixels, exact_pictures, exact_texts):
    assert int8.precision == "int8"
    seen, read = int8.pictures(pixels), int8.texts(TEXTS)
    assert cosine(seen.pooled, exact_pictures[1]).mean() > 0.99
    by_depth = cosine(seen.tokens.reshape(-1, 3, 768), exact_pictures[0].reshape(-1, 3, 768)).mean(0)
    assert (by_depth > [0.995, 0.99, 0.92]).all()
    assert cosine(read.pooled, exact_texts[1]).min() > 0.995
    assert cosine(read.embeddings, exact_texts[0])[np.arange(64) < read.lengths[:, None]].mean() > 0.99


def test_neither_batch_mates_nor_other_threads_change_a_result(int8, pixels):
    with ThreadPoolExecutor(3) as threads:
        pictures = list(threads.map(lambda one: int8.pictures(one[None]).pooled[0], pixels))
        texts = list(threads.map(lambda one: int8.texts([one]).pooled[0], TEXTS))
    assert cosine(pictures, int8.pictures(pixels).pooled).min() > 0.9999
    assert cosine(texts, int8.texts(TEXTS).pooled).min() > 0.9999


def test_a_lone_picture_gives_the_same_on_all_cores(int8, pixels):
    backbone = Backbone(EngineOptions(), OnnxRuntime("cpu", threads=2))
    backbone.use_all_cores_when_alone()
    assert cosine(backbone.pictures(pixels[:1], alone=True).pooled, int8.pictures(pixels[:1]).pooled) > 0.9999


def test_a_flat_picture_survives_merging(int8, folder):
    flat = np.stack([np.full((224, 224, 3), level, np.uint8) for level in (0, 255)])
    assert (
        cosine(int8.pictures(flat).pooled, PictureTower.load(folder)(torch.from_numpy(flat))[1]).min() > 0.97
    )


def test_near_tokens_share_a_group_and_batch_mates_only_add_empty_groups():
    alike = torch.tensor([[0.0, -1], [1, 0], [0, 1], [1, 0.1], [-1, 0]])
    unlike = torch.tensor([[0.0, -1], [1, 0], [0, 1], [1, 1], [-1, 0]])
    alone = membership(alike[None], torch.ones(1, 5), torch.tensor(0.05))[0]
    assert alone.argmax(1).tolist() == [0, 2, 1, 2, 3]
    together = membership(torch.stack([alike, unlike]), torch.ones(2, 5), torch.tensor(0.05))
    assert torch.equal(together[0][:, together[0].any(0)], alone)
    assert torch.equal(together[1], torch.eye(5))


def test_of_two_pairs_that_are_as_near_only_the_less_salient_one_merges():
    keys = torch.tensor([[[-1.0, -1], [1, 0], [1, 0.3], [0, 1], [0.3, 1]]])
    members = membership(keys, torch.tensor([[1, 0.5, 0.5, 1.5, 1.5]]), torch.tensor(0.05))
    assert members[0].argmax(1).tolist() == [0, 1, 1, 2, 3]


def test_merging_in_torch_barely_changes_a_text(folder, ids, exact_texts):
    _, pooled = TextTower.load(folder)(torch.from_numpy(ids), torch.tensor(MERGE_DISTANCES["int8"].text))
    assert cosine(pooled, exact_texts[1]).min() > 0.998
    assert not torch.allclose(pooled, exact_texts[1], atol=1e-3)


@given(st.integers(0, 1000))
def test_no_pair_of_rounded_weights_can_overflow_16_bits(seed):
    weight = np.random.default_rng(seed).standard_normal((16, 64), np.float32)
    integers, scale = round_rows(weight)
    assert 255 * np.abs(integers.astype(int).reshape(16, -1, 2).sum(-1)).max() < 2**15
    assert (np.abs(integers * scale[:, None] - weight) <= 0.501 * scale[:, None]).all()


def test_a_wrong_int8_backbone_falls_back_to_fp32(monkeypatch, caplog):
    monkeypatch.setitem(MERGE_DISTANCES, "int8", serving.MergeDistances(picture=2, text=2))
    assert Backbone(EngineOptions(), OnnxRuntime("cpu")).precision == "fp32"
    assert "int8 backbone is wrong" in caplog.text


def test_a_tower_that_opens_late_is_checked_too(monkeypatch, pixels):
    monkeypatch.setitem(MERGE_DISTANCES, "int8", MERGE_DISTANCES["int8"]._replace(picture=2))
    backbone = Backbone(EngineOptions(), OnnxRuntime("cpu"), ["text"])
    assert backbone.precision == "int8"
    backbone.pictures(pixels[:1])
    assert backbone.precision == "fp32"


def test_a_restart_needs_neither_torch_nor_the_download(int8, tmp_path):
    program = f"""
import sys
from pathlib import Path
from scenewise_models.options import EngineOptions
from scenewise_models.serving.backbone import Backbone
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
Backbone(EngineOptions(backbone_dir=Path({str(tmp_path)!r})), OnnxRuntime("cpu"))
assert not {{"torch", "onnx"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_folder_with_missing_or_other_weights_is_refused_and_nothing_is_cached(folder, tmp_path):
    with pytest.raises(SetupError, match=r"lacks config\.json, model\.safetensors"):
        Backbone(EngineOptions(backbone_dir=tmp_path, cache_dir=tmp_path / "cache"), OnnxRuntime("cpu"))
    for name in source.FILES:
        shutil.copy(folder / "config.json", tmp_path / name)
    with pytest.raises(SetupError, match=r"model\.safetensors is damaged"):
        Backbone(EngineOptions(backbone_dir=tmp_path, cache_dir=tmp_path / "cache"), OnnxRuntime("cpu"))
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="'auto', 'int8', 'fp16' or 'fp32'"):
        EngineOptions(precision="fp8")


def test_the_shipped_files_are_small_and_name_no_source_file():
    files = [path.read_bytes() for path in source.SHIPPED_BACKBONE.iterdir()]
    assert sum(map(len, files)) < 3e6
    assert not any(b"site-packages" in data for data in files)
