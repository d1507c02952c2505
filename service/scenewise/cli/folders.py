"""The work and the output of `scenewise index` and `scenewise search`."""

import json
import sys
from pathlib import Path

from tqdm import tqdm

from scenewise.domain.queries import SearchOptions, Term
from scenewise.errors import InvalidRequest, NotFound
from scenewise.library.folder.indexer import FolderIndexer
from scenewise.library.interface import Library, retrying


async def index(library: Library, folder: Path, collection: str, prune: bool, max_mb: int) -> None:
    indexer = FolderIndexer(library, folder, collection, max_mb)
    await indexer.load_stored()
    files = await indexer.changes()
    if not indexer.files:  # The drive may not be mounted, and pruning would then empty the collection.
        raise InvalidRequest(f"There are no pictures under {folder}.")
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(total=len(files), unit="photo", disable=not files, mininterval=interval) as bar:
        await indexer.index(files, bar.update)
    vanished = indexer.vanished()
    for key in vanished if prune else []:
        await indexer.remove(key)

    counts = {
        **{outcome: indexer.counts[outcome] for outcome in ("added", "updated", "moved")},
        "unchanged": len(indexer.files) - len(files),
        "removed" if prune else "vanished (--prune removes them)": len(vanished),
        "unreadable": len(indexer.unreadable),
    }
    for path, reason in sorted(indexer.unreadable.items()):
        print(f"{path}: {reason}", file=sys.stderr)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count))


async def search(
    library: Library, text: str, options: SearchOptions, collection: str, as_json: bool, null: bool
) -> None:
    try:
        hits = await retrying(library.search, collection, [Term(text)], options)
    except NotFound as error:
        raise NotFound(f"There is no collection '{collection}'. Run: scenewise index FOLDER") from error
    for hit in hits:
        path = hit.metadata.get("path", hit.id)
        line = json.dumps(vars(hit) | {"path": path}, ensure_ascii=False) if as_json else path
        print(line, end="\0" if null else "\n")
    if not hits:
        print("Nothing matches. --min-score -1 shows the nearest photos.", file=sys.stderr)
