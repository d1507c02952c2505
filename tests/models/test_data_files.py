"""Caption files as users save them, and the published layouts of the papers' data."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise_models.data.image_folder import read_image_folder
from scenewise_models.errors import InputError
from scenewise_models.evaluation.retrieval import fold_figures
from scenewise_models.evaluation.splits import read_split
from scenewise_models.training.core.corpus import Corpus

EXPECTED = {"a.jpg": ['A café; "open", late', "Tables"], "2024/b.jpg": ["A dog"]}
COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 9, "file_name": "2024/b.jpg"}],
    "annotations": [
        {"image_id": key, "caption": text}
        for key, name in ((7, "a.jpg"), (9, "2024/b.jpg"))
        for text in EXPECTED[name]
    ],
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def captions_in(folder, files):
    write(folder, dict.fromkeys(EXPECTED, "") | files)
    return {one.path.relative_to(folder).as_posix(): one.captions for one in read_image_folder(folder)}


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": 'file_name,text\na.jpg,"A café; ""open"", late"\na.jpg,Tables\n2024/b.jpg,A dog'},
        {
            "metadata.csv": '\ufeffFile_Name; Caption;\r\na.jpg;"A café; ""open"", late";\r\n;;\r\n'
            "a.jpg ;Tables ;\r\n2024\\b.jpg;A dog;\r\n;;\r\n"
        },
        {"metadata.csv": 'text\tfile_name\rA café; "open", late\ta.jpg\rTables\ta.jpg\rA dog\t2024/b.jpg\r'},
        {
            "metadata.jsonl": "\r\n\r\n".join(
                json.dumps({"file_name": k, "text": v}) for k, v in EXPECTED.items()
            )
        },
        {"captions.json": COCO},
    ],
)
def test_every_way_to_save_the_captions_loads_alike(tmp_path, files):
    assert captions_in(tmp_path, files) == EXPECTED


@given(st.text('ab ,;"\té\n', min_size=1).filter(str.strip), st.sampled_from(",;\t"))
def test_any_caption_survives_a_spreadsheet(tmp_path_factory, text, delimiter):
    folder = tmp_path_factory.mktemp("photos")
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["file_name", "text"], ["a.jpg", text]])
    assert captions_in(folder, {}) == {"a.jpg": [text.strip()]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"metadata.csv": "file_name,text\na.jpg,x\na.jpg,café".encode("cp1252")},
            "line 3: this is not UTF-8",
        ),
        ({"metadata.csv": "file_name,text\na.jpg,x".encode("utf-16")}, "line 1: this is not UTF-8"),
        ({"metadata.csv": "a.jpg,A dog"}, "row 1: name the columns"),
        ({"metadata.csv": "file_name,text\na.jpg,A dog, running"}, "row 2: too many cells"),
        ({"metadata.csv": 'file_name,text\na.jpg,"A dog\na.jpg,A cat'}, "row 2: a quotation mark"),
        ({"metadata.csv": "file_name,text\na.jpg,x\na.jpg,"}, "row 3: a.jpg has no caption"),
        ({"metadata.csv": "file_name,text\nc.jpg,x"}, "row 2: there is no file .*c.jpg"),
        ({"metadata.jsonl": '{"file_name": "a.jpg", "text": "x"}\n[1]'}, "line 2: this is not a JSON object"),
        ({"metadata.jsonl": "", "metadata.csv": ""}, "keep one caption file"),
        ({"package.json": {}}, "not a COCO captions file"),
        ({}, "needs a metadata.jsonl"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        captions_in(tmp_path, files)


def karpathy_image(number, split, **more):
    sentences = [{"raw": f"Caption {n}. ", "tokens": []} for n in range(6)]
    return {"imgid": number, "filename": f"{number}.jpg", "split": split, "sentences": sentences, **more}


def instances(*ids):
    return {
        "categories": [{"id": 18, "name": "dog"}],
        "images": [{"id": key, "width": 200, "height": 100} for key in ids],
        "annotations": [{"image_id": key, "category_id": 18, "bbox": [50, 50, 50, 25]} for key in ids],
    }


def genome_row(key):
    man = {"object_id": 5, "name": "Man", "x": 0, "y": 0, "w": 100, "h": 50}
    hat = {"object_id": 3, "names": ["hat"], "x": 20, "y": 0, "w": 20, "h": 10}
    said = [("WEARING", man, hat), ("belonging to", hat, man)]
    return {
        "image_id": key,
        "relationships": [{"predicate": p, "subject": s, "object": o} for p, s, o in said],
    }


def test_full_coco_is_split_as_karpathy_did_and_takes_visual_genome(tmp_path):
    splits = [("train", "train2014"), ("restval", "val2014"), ("val", "val2014"), ("test", "val2014")]
    images = [
        karpathy_image(n, split, filepath=folder, cocoid=100 + n) for n, (split, folder) in enumerate(splits)
    ]
    sizes = [
        {"image_id": n, "width": 200, "height": 100, "coco_id": key} for n, key in enumerate([100, 103, None])
    ]
    write(
        tmp_path,
        {
            "coco/dataset_coco.json": {"images": images},
            "coco/annotations/instances_train2014.json": instances(100),
            "coco/annotations/instances_val2014.json": instances(101, 102, 103),
            "relations/relationships.json": [genome_row(n) for n in range(3)],
            "relations/image_data.json": sizes,
        },
    )
    corpus, test = Corpus.read(tmp_path, [], [], None, None), read_split(tmp_path, "coco/test", None)

    assert [[photo.id for photo in part] for part in (corpus.train, corpus.val, test.photos)] == [
        [100, 101],
        [102],
        [103],
    ]
    assert corpus.train[1].path == tmp_path / "coco/val2014/1.jpg"
    assert corpus.train[1].objects == test.photos[0].objects == [("dog", (0.25, 0.5, 0.5, 0.75))]
    assert test.photos[0].captions == [f"Caption {n}." for n in range(5)]
    scenes = corpus.relations["visual-genome"]
    assert [scene.coco_id for scene in scenes] == [100, None], "a test photo's relations were kept"
    assert scenes[0].objects == [("person", (0, 0, 0.5, 0.5)), ("hat", (0.1, 0, 0.2, 0.1))]
    assert (scenes[0].triples, scenes[0].unmapped) == ([(0, "wearing", 1)], [(1, 0)])


def test_flickr30k_is_read_from_its_karpathy_file(tmp_path):
    images = [karpathy_image(0, "train"), karpathy_image(1, "test")]
    write(tmp_path, {"flickr30k/dataset_flickr30k.json": {"images": images}})
    split = read_split(tmp_path, "flickr30k/test", None)
    assert [photo.path for photo in split.photos] == [tmp_path / "flickr30k/flickr30k-images/1.jpg"]
    assert split.instances is None


def test_the_1k_protocol_searches_within_each_fold():
    pictures = np.array([[1, 0], [0, 1], [1, 0], [0, 1]], float)
    texts = np.array([[1, 0], [0, 1], [1, 0], [1, 0]], float)
    assert fold_figures(pictures, texts, np.arange(4), size=2)["text_to_image"]["r1"] == 75
    assert fold_figures(pictures, texts, np.arange(4), size=3) is None
