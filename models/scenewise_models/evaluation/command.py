"""What `scenewise evaluate` does."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scenewise_models import model_ids
from scenewise_models.data.relations import read_relations
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.evaluation import report
from scenewise_models.evaluation.captions import require_java
from scenewise_models.evaluation.detection import COCO_LONG_SIDE
from scenewise_models.evaluation.outputs import run_models
from scenewise_models.evaluation.parts import copy_without
from scenewise_models.evaluation.predicates import predicate_figures
from scenewise_models.evaluation.splits import read_split
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.options import EngineOptions


@dataclass(frozen=True)
class EvaluateOptions:
    """The flags of `scenewise evaluate`, apart from the engine's."""

    data: Path
    split: str
    limit: int | None = None
    queries: Path | None = None
    without: Sequence[str] = ()
    json: Path | None = None


def evaluate(flags: EvaluateOptions, options: EngineOptions) -> None:
    require_java()
    if flags.json and not flags.json.parent.is_dir():
        raise InputError(f"Cannot write {flags.json}: its folder does not exist.")
    if "regions" in flags.without and options.detector != "fast":
        raise InputError("Without regions no detector is used: leave --detector out.")
    split = read_split(flags.data, flags.split, flags.limit, flags.queries)
    whole = options.weights or SHIPPED_WEIGHTS
    with tempfile.TemporaryDirectory() as scratch:
        weights = copy_without(whole, flags.without, Path(scratch, "weights")) if flags.without else whole
        engine = Engine(options.model_copy(update={"weights": weights}))
    outputs = run_models(split, engine, options)

    vrd = flags.data / "relations" / "vrd.jsonl"
    results = {
        "split": flags.split,
        "caption_id": model_ids.caption_id(whole, engine.detector.identity, options.names),
        "search_id": model_ids.search_id(whole, engine.detector.identity),
        "precision": engine.precision,
        "device": engine.device,
        "runtime": options.runtime,
        "boxes_from": options.detector,
        "without": ", ".join(flags.without) or None,
        **report.figures(split, outputs, engine.heads.manifest, boxes="regions" not in flags.without),
        "vrd_predicates": predicate_figures(read_relations(vrd), engine.heads)
        if flags.split.endswith("test") and vrd.is_file()
        else None,
    }
    print(*report.lines(results), sep="\n")
    if results["detector"]:
        print(f"Objects are small, medium or large by their area at a long side of {COCO_LONG_SIDE} px.")
    if flags.json:
        results["each_photo"] = report.each_photo(split, outputs)
        flags.json.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
