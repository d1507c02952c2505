"""The work and the output of `scenewise index`, `forget` and `admit`."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from scenewise.cli.progress import follow, mention_unfinished, progress_bar
from scenewise.domain.files import FileChanges, file_id, is_below, is_in_bucket, path_of
from scenewise.errors import InvalidRequest, NotFound
from scenewise.library.folder.jobs import Runner
from scenewise.library.folder.planning import Plan
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import Library, Records, all_files, pages, retrying
from scenewise.library.originals import Originals
from scenewise.library.sources import Absence

_PRUNED = (Absence.DELETED, Absence.AWAY)
_SKIPPED = {
    "video": "video",
    "jpeg_xl": "JPEG XL file",
    "other_format": "other graphic",
    "linked_folder": "linked folder",
}


async def index(
    library: Library,
    tree: Tree,
    max_mb: int,
    collection: str,
    prune: bool,
    dry_run: bool,
    no_wait: bool,
    part: bool,
    runner: Runner | None = None,
) -> None:
    await scan(FolderSync(library, tree, collection, max_mb, runner), prune, dry_run, part)
    await _mention_set_aside(library, collection)
    if not dry_run:
        sys.stdout.flush()
        steps = library.finish_work(collection, Originals(collection, tree.root, max_mb))
        mention_unfinished(await (anext(steps) if no_wait else follow(steps)))


async def scan(sync: FolderSync, prune: bool, dry_run: bool, part: bool) -> None:
    await sync.load(only_below=part)
    tree, plan = sync.tree, await sync.plan()
    skipped = [
        f"{count} {_SKIPPED[kind]}{'s' * (count > 1)} skipped"
        for kind, count in sorted(tree.skipped().items())
    ]
    # The drive may not be mounted, and pruning would then empty the collection.
    if not (tree.files or Absence.LEFT_OUT in plan.absent.values()):
        raise InvalidRequest(
            " ".join([f"There are no pictures under {tree.root}.", *(f"{one}." for one in skipped)])
        )
    removing = {Absence.LEFT_OUT, *(_PRUNED if prune else ())}
    counts = await (_preview if dry_run else _apply)(sync, plan, removing)
    for path, reason in sorted(sync.unreadable().items()):
        print(f"{path}: {reason}", file=sys.stderr)
    print(", ".join([*(f"{count} {outcome}" for outcome, count in counts.items() if count), *skipped]))


async def _preview(sync: FolderSync, plan: Plan, removing: set[Absence]) -> dict[str, int]:
    doomed = plan.doomed(removing)
    _print_paths("Would remove ", doomed)
    counts = {"to read": len(plan.unread), "to move": len(plan.destinations), "to remove": len(doomed)}
    return counts | {"unchanged": len(sync.tree.files) - len(plan.destinations.union(plan.unread))}


async def _apply(sync: FolderSync, plan: Plan, removing: set[Absence]) -> dict[str, int]:
    with progress_bar(len(plan.unread)) as bar:
        await sync.apply(plan, removing, bar.update)
    _print_paths("Removed ", sync.removed)
    vanished = sum(key in sync.stored for key in plan.doomed(_PRUNED))
    changed = {outcome: sync.outcomes[outcome] for outcome in ("added", "updated", "moved")}
    return changed | {
        "unchanged": sync.tally.indexed - sum(changed.values()),
        "removed": len(sync.removed),
        "vanished (--prune removes them)": vanished,
        "missing (`scenewise forget` removes them)": sync.tally.missing - vanished,
        "kept out (`scenewise admit` lists them)": sync.tally.excluded,
        "unreadable": sync.tally.unreadable,
    }


async def forget(records: Records, folder: str, collection: str, dry_run: bool) -> None:
    """Photos are chosen by id, because under schema 0002 one could lose the record of its file."""
    found = _under(folder, [photo.id async for page in pages(records, collection) for photo in page.images])
    if not found:
        raise NotFound(f"The collection '{collection}' has no photo under {folder}.")
    for changes in [] if dry_run else FileChanges(removed=found).parts():
        await retrying(records.change_files, collection, changes)
    _print_paths("Would remove " if dry_run else "Removed ", found)
    print(len(found), "to remove" if dry_run else "removed")
    await _mention_set_aside(records, collection)


async def admit(records: Records, paths: Sequence[str], collection: str) -> None:
    excluded = [old.id for old in await all_files(records.exclusions, collection)]
    if not paths:
        return _print_paths("", excluded)
    chosen = {path: _under(path, excluded) for path in paths}
    if unknown := [path for path, found in chosen.items() if not found]:
        raise NotFound(f"No file at {unknown[0]} is kept out. `scenewise admit` lists those that are.")
    for key in sorted(set().union(*chosen.values())):
        await retrying(records.admit, collection, key)
        _print_paths("The next scan adds ", [key])


def _under(path: str, ids: list[str]) -> list[str]:
    """A root that has been moved may have left a link behind, so the path as it was typed is tried first."""
    places = (
        [path.removesuffix("/")] if is_in_bucket(path) else [os.path.abspath(path), os.path.realpath(path)]
    )
    for top in map(file_id, places):
        if found := [key for key in ids if key == top or is_below(key, top)]:
            return found
    return []


def _print_paths(lead: str, ids: Iterable[str]) -> None:
    for key in ids:
        print(lead + path_of(key))


async def _mention_set_aside(records: Records, collection: str) -> None:
    with suppress(NotFound):
        if count := (await retrying(records.set_aside, collection, 1, None)).count:
            print(
                f"Photos whose words are set aside: {count}. `scenewise aside` lists them.", file=sys.stderr
            )
