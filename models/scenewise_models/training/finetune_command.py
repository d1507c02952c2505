"""`scenewise finetune`."""

import tempfile
from dataclasses import replace
from pathlib import Path

from scenewise_models.compiling.export_heads import export_heads
from scenewise_models.data.image_folder import read_image_folder
from scenewise_models.errors import InputError
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.tables import copy_names
from scenewise_models.training.core.features import training_device
from scenewise_models.training.finetune import Finetuning


def finetune(
    folder: Path, out: Path, weights: Path | None, work: Path | None, device: str, backbone_dir: Path | None
) -> None:
    torch_device = training_device(device)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists, and collections may depend on it. Name a new folder with --out.")
    photos = read_image_folder(folder)
    out.mkdir(parents=True, exist_ok=True)

    # Beside the output, since a system's temporary folder may be held in memory.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".scenewise-") as scratch:
        run = Finetuning(
            photos, weights or SHIPPED_WEIGHTS, work or Path(scratch), backbone_dir, torch_device
        )
        before = run.scores()
        run.adapt_captions()
        search_changed = run.adapt_search()
        after = run.scores()
    run.heads.save(out)
    run.grounding.save(out)
    copy_names(weights or SHIPPED_WEIGHTS, out)
    replace(run.manifest, recipe=run.manifest.recipe | {"finetuned_photos": len(photos)}).save(out)
    export_heads(out)

    print(f"Learned {len(run.new_words)} new words. On {len(run.held_out)} held-out photos:")
    print(f"  CIDEr-D            {before.cider:5.1f} before, {after.cider:5.1f} after")
    print(f"  text-to-image R@1  {before.recall:5.1f} before, {after.recall:5.1f} after")
    if search_changed:
        print("Search vectors changed: move your collections with `scenewise reindex`.")
    else:
        print("Search showed no gain on enough photos, so it is unchanged and your collections still work.")
    print(f"Serve it with: scenewise serve --weights {out}")
