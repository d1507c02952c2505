"""The command line of `scenewise evaluate`."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import get_args

from scenewise_models.backbone.serving import Backbone
from scenewise_models.data.relations import read_relations
from scenewise_models.engine import SHIPPED_WEIGHTS
from scenewise_models.errors import InputError
from scenewise_models.evaluation import report
from scenewise_models.evaluation.captions import require_java
from scenewise_models.evaluation.detection import COCO_LONG_SIDE
from scenewise_models.evaluation.encodings import CachedBackbone, CachedDetector
from scenewise_models.evaluation.outputs import run_models
from scenewise_models.evaluation.parts import PARTS, copy_without
from scenewise_models.evaluation.predicates import predicate_figures
from scenewise_models.evaluation.splits import read_split
from scenewise_models.inference import ids
from scenewise_models.inference.heads import ServedHeads
from scenewise_models.options import EngineOptions, open_detector, open_runtime


def main(argv: list[str]) -> None:
    flags = _parser().parse_args(argv)
    require_java()
    if flags.json and not flags.json.parent.is_dir():
        raise InputError(f"Cannot write {flags.json}: its folder does not exist.")
    if "regions" in flags.without and flags.detector != "fast":
        raise InputError("Without regions no detector is used: leave --detector out.")
    split = read_split(flags.data, flags.split, flags.limit, flags.queries)
    options = EngineOptions(**{field.name: getattr(flags, field.name) for field in fields(EngineOptions)})
    whole, runtime = options.weights or SHIPPED_WEIGHTS, open_runtime(options)
    if detector := open_detector(options, runtime):
        form = [options.runtime, runtime.device, runtime.precisions(options.precision)]
        detector = CachedDetector(detector, options.cache_dir, form)
    identity = detector.identity if detector else None
    model_ids = {"caption_id": ids.caption_id(whole, identity), "search_id": ids.search_id(whole, identity)}

    # The heads' form is not kept: it builds in seconds, and each trial of weights would leave one behind.
    with tempfile.TemporaryDirectory() as scratch:
        weights = copy_without(whole, flags.without, Path(scratch, "weights"))
        backbone = Backbone(options.backbone_dir, options.cache_dir, options.precision, runtime)
        heads = ServedHeads(weights, Path(scratch), backbone.precision, runtime)
        cached = CachedBackbone(backbone, options.cache_dir)
        print(f"The backbone's outputs, 2 MB a photo, are kept in {cached.folder}", file=sys.stderr)
        outputs = run_models(split, cached, detector or heads.detector, heads, runtime.workers)

    vrd = flags.data / "relations" / "vrd.jsonl"
    results = {
        "split": flags.split,
        **model_ids,
        "precision": backbone.precision,
        "device": runtime.device,
        "runtime": options.runtime,
        "boxes_from": options.detector,
        "without": ", ".join(flags.without) or None,
        **report.figures(split, outputs, heads.manifest, boxes="regions" not in flags.without),
        "vrd_predicates": predicate_figures(read_relations(vrd), heads)
        if flags.split.endswith("test") and vrd.is_file()
        else None,
    }
    print(*report.lines(results), sep="\n")
    if results["detector"]:
        print(f"Objects are small, medium or large by their area at a long side of {COCO_LONG_SIDE} px.")
    if flags.json:
        results["each_photo"] = report.each_photo(split, outputs)
        flags.json.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scenewise evaluate",
        description="Score captions, search, objects and relations, through the path that the server runs.",
        epilog="parts:\n" + "\n".join(f"  {name:<18}{part.effect}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="holds the split, and perhaps relations/")
    add("--split", required=True, help="under DATA: a COCO split such as coco/val, or an image folder")
    add("--limit", type=_positive, metavar="N", help="only the first N photos, which makes search easier")
    add("--queries", type=Path, metavar="FILE", help="also score these: lines of file_name, text, language")
    add("--without", choices=PARTS, action="extend", nargs="+", default=[], metavar="PART", help="switch off")
    add("--json", type=Path, metavar="FILE", help="write the figures, and every caption and scene, here")

    served = parser.add_argument_group("as for `scenewise serve`, with the same SCENEWISE_* variables")
    parsers: dict[object, Callable[[str], object]] = {Path: Path, int: _positive, str: str}
    for field in fields(EngineOptions):
        kind, *_ = get_args(field.type) or [field.type]
        default = os.environ.get(f"SCENEWISE_{field.name.upper()}") or field.default
        served.add_argument(f"--{field.name.replace('_', '-')}", type=parsers[kind], default=default)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)
