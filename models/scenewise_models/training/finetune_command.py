"""`scenewise finetune`."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from scenewise_models.data.image_folder import read_image_folder
from scenewise_models.engine import SHIPPED_WEIGHTS
from scenewise_models.errors import InputError
from scenewise_models.export import export
from scenewise_models.training.features import backbone_on, training_device
from scenewise_models.training.finetune import Finetuning


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scenewise finetune", description="Adapt captions and search to your own captioned photos."
    )
    add = parser.add_argument
    add("folder", type=Path, help="photos, with a metadata.jsonl, a metadata.csv or a COCO captions file")
    add("--out", type=Path, default=Path("finetuned"), help="the new weights folder (default: finetuned)")
    add("--weights", type=Path, default=SHIPPED_WEIGHTS, help="start from these, not from the shipped ones")
    add("--work", type=Path, help="keep features and checkpoints here, so that a stopped run resumes")
    add("--device", default="auto", help="auto, cpu or cuda[:N]")
    add("--backbone-dir", type=Path, help="a folder with the backbone's files, instead of the download")
    return parser


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    out, device = options.out, training_device(options.device)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists, and collections may depend on it. Name a new folder with --out.")
    photos = read_image_folder(options.folder)
    out.mkdir(parents=True, exist_ok=True)

    # Beside the output, since a system's temporary folder may be held in memory.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".scenewise-") as scratch:
        backbone = backbone_on(device, options.backbone_dir)
        run = Finetuning(photos, options.weights, options.work or Path(scratch), backbone, device)
        before = run.scores()
        run.adapt_captions()
        search_changed = run.adapt_search()
        after = run.scores()
    run.heads.save(out)
    replace(run.manifest, recipe=run.manifest.recipe | {"finetuned_photos": len(photos)}).save(out)
    export(out)

    print(f"Learned {len(run.new_words)} new words. On {len(run.held_out)} held-out photos:")
    print(f"  CIDEr-D            {before.cider:5.1f} before, {after.cider:5.1f} after")
    print(f"  text-to-image R@1  {before.recall:5.1f} before, {after.recall:5.1f} after")
    if search_changed:
        print("Search vectors changed: move your collections with `scenewise reindex`.")
    else:
        print("Search did not gain, so it is unchanged and your collections still work.")
    print(f"Serve it with: scenewise serve --weights {out}")
