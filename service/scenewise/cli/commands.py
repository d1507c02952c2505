"""The commands' flags. A command imports its heavy modules only when it runs, so that `--help` is quick."""

import tempfile
from pathlib import Path
from typing import Any

import click
from click import argument, command, option

from scenewise.cli.flags import with_settings
from scenewise.domain import checks
from scenewise.domain.filters import read_filter
from scenewise.settings import ClientSettings, DatabaseSettings, EngineSettings, ServerSettings


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise click.UsageError(f"{text} is not a folder")
    return Path(text).resolve()


_collection = option(
    "--collection", default="photos", type=checks.check_name, metavar="NAME", help="default: photos"
)
_NEUTRAL = 'neutral says "person" or "child"'
_WORD_COUNT = click.IntRange(checks.MIN_CAPTION_WORDS, checks.MAX_CAPTION_WORDS)


@command()
@argument("folder", type=_folder, required=False)
@_collection
@with_settings(ServerSettings)
def serve_command(settings: ServerSettings, folder: Path | None, collection: str) -> None:
    """A given FOLDER is indexed, and then watched for changes."""
    from scenewise.cli.server import serve

    serve(settings, folder, collection)


@command()
@with_settings(EngineSettings)
def prepare_command(settings: EngineSettings) -> None:
    from scenewise_models.engine import prepare

    prepare(settings)


@command()
@argument("folder", type=_folder)
@option("--prune", is_flag=True, help="remove photos whose files have vanished")
@_collection
@with_settings(ClientSettings)
def index_command(settings: ClientSettings, **flags: Any) -> None:
    from scenewise.cli import connection, folders

    connection.run(settings, lambda library: folders.index(library, max_mb=settings.max_body_mb, **flags))


@command()
@argument("query", nargs=-1, required=True)
@option("--limit", type=click.IntRange(1, checks.MAX_PAGE_SIZE), default=10, help="default: 10")
@option("--filter", type=read_filter, metavar="JSON", help="""such as '{"objects": "dog"}'""")
@option("--min-score", type=click.FloatRange(-1, 1), help="replaces the floor; -1 keeps every hit")
@option("--json", "as_json", is_flag=True, help="print each hit as a line of JSON")
@option("-0", "--null", is_flag=True, help="end each path with NUL, for xargs -0")
@_collection
@with_settings(ClientSettings)
def search_command(settings: ClientSettings, query: tuple[str, ...], **flags: Any) -> None:
    from scenewise.cli import connection, folders
    from scenewise.domain.queries import SearchOptions

    if flags["as_json"] and flags["null"]:
        raise click.UsageError("Give --json or --null, not both")
    text = checks.check_text(" ".join(query), "QUERY")
    options = SearchOptions(**{name: flags.pop(name) for name in ("limit", "filter", "min_score")})
    connection.run(settings, lambda library: folders.search(library, text, options, **flags))


@command()
@argument("files", type=Path, nargs=-1, required=True)
@option("--format", type=click.Choice(["text", "jsonl", "csv"]), default="text")
@option("--max-words", type=_WORD_COUNT, default=20, help="the longest caption (default: 20)")
@option("--people", type=click.Choice(["described", "neutral"]), default="described", help=_NEUTRAL)
@option("--draw", is_flag=True, help="save each picture with its boxes and relations, as NAME.scene.png")
@option("--out", type=Path, default=".", help="the folder for --draw (default: the current one)")
@option("--xmp", is_flag=True, help="write FILE.xmp beside each file that has no sidecar")
@with_settings(ClientSettings, without=DatabaseSettings.model_fields)
def caption_command(settings: ClientSettings, **flags: Any) -> None:
    from scenewise.cli import captioning, connection

    job = captioning.CaptionJob(max_mb=settings.max_body_mb, **flags)
    with tempfile.TemporaryDirectory() as empty:  # Nothing is stored, so the user's database is not opened.
        connection.run(settings.model_copy(update={"data_dir": Path(empty), "database_url": None}), job.run)


@command()
@argument("file")
@argument("collections", nargs=-1)
@option("--replace", is_flag=True, help="replace FILE, once the new one is whole")
@with_settings(DatabaseSettings)
def export_command(settings: DatabaseSettings, **flags: Any) -> None:
    """All collections are written unless some are named. A FILE of - is standard output."""
    from scenewise.cli.maintenance import export_collections

    export_collections(settings, **flags)


@command()
@argument("file", type=Path)
@option("--replace", is_flag=True, help="replace photos whose ids are there already")
@with_settings(DatabaseSettings)
def import_command(settings: DatabaseSettings, file: Path, replace: bool) -> None:
    from scenewise.cli.maintenance import import_collections

    import_collections(settings, file, replace)


@command()
@argument("collections", nargs=-1)
@with_settings(ClientSettings, only=DatabaseSettings.model_fields | EngineSettings.model_fields)
def reindex_command(settings: ClientSettings, collections: tuple[str, ...]) -> None:
    """All collections are moved unless some are named. Run it again to resume."""
    from scenewise.cli.maintenance import reindex_collections

    reindex_collections(settings, collections)
