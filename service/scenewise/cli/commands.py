"""The commands' flags. A command imports its heavy modules only when it runs, so that `--help` is quick."""

import re
from pathlib import Path
from typing import Any, get_args

import click
from click import argument, command, option

from scenewise.cli.flags import with_settings
from scenewise.domain import checks
from scenewise.domain.dates import check_taken, period_of
from scenewise.domain.files import is_in_bucket
from scenewise.domain.filters import read_filter
from scenewise.errors import InvalidRequest
from scenewise.settings import (
    ClientSettings,
    DatabaseSettings,
    EngineSettings,
    PipelineSettings,
    ServerSettings,
)
from scenewise_models.results import DOUBTFUL_BELOW, MAX_CONTEXT_LENGTH, CaptionOptions, Style


def _folder(text: str) -> Path:
    if is_in_bucket(text):
        raise click.UsageError("A bucket cannot be watched. Run `scenewise index` on it, with --url")
    if not Path(text).is_dir():
        raise click.UsageError(f"{text} is not a folder")
    return Path(text).resolve()


def _root(text: str) -> str:
    return re.sub("(?<!s3:/)/$", "", text) if is_in_bucket(text) else str(_folder(text))


def _ray_address(text: str) -> str:
    if not re.fullmatch(r"auto|[^/@]+:\d{1,5}", text):
        raise ValueError("give auto or the head's HOST:PORT, and run this on a node of the cluster")
    return text


def _parquet_folder(text: str) -> Path:
    if "://" in text:
        raise ValueError("give a folder on a disk, and copy its files to a bucket afterwards")
    return Path(text)


def _date(text: str) -> str:
    try:
        check_taken(text)
    except InvalidRequest as error:
        raise ValueError(str(error).removeprefix("taken: ")) from None
    return period_of(text)


_collection = option(
    "--collection", default="photos", type=checks.check_name, metavar="NAME", help="default: photos"
)
_exclude = option(
    "--exclude",
    multiple=True,
    type=click.Path(readable=False),
    envvar="SCENEWISE_EXCLUDE",
    metavar="GLOB",
    help="leave out what matches, as in .gitignore; may be repeated",
)
_dry_run = option("--dry-run", is_flag=True, help="say what would happen, and change nothing")
_NUMBER = click.IntRange(min=1)
_without_models = with_settings(ClientSettings, only=["url", *DatabaseSettings.model_fields])
_STYLE = click.Choice(get_args(Style))
_max_words = option(
    "--max-words",
    type=click.IntRange(checks.MIN_CAPTION_WORDS, checks.MAX_CAPTION_WORDS),
    help="the longest caption (default: 20, or 30 if detailed)",
)
_PEOPLE, _NEUTRAL = click.Choice(["described", "neutral"]), 'neutral says "person" or "child"'
_BARS = ", ".join(f"{bar} if {style}" for style, bar in DOUBTFUL_BELOW.items())
_min_confidence = option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help=f"write no caption with less into a file (default: {_BARS})",
)


@command()
@argument("folder", type=_folder, required=False)
@_exclude
@_collection
@with_settings(ServerSettings)
def serve_command(
    settings: ServerSettings, folder: Path | None, exclude: tuple[str, ...], collection: str
) -> None:
    """A given FOLDER is indexed, and then watched for changes."""
    from scenewise.cli.server import serve
    from scenewise.library.folder.tree import Tree

    serve(settings, Tree(str(folder), exclude) if folder else None, collection)


@command()
@option("--detailed", is_flag=True, help="also the model for detailed captions, a download of 1 GB")
@with_settings(EngineSettings)
def prepare_command(settings: EngineSettings, detailed: bool) -> None:
    from scenewise_models.engine import prepare

    prepare(settings, detailed=detailed)


@command()
@argument("folder", type=_root)
@option("--prune", is_flag=True, help="remove photos whose files have vanished, and list them")
@option("--no-wait", is_flag=True, help="leave background work, such as renewing captions, for later")
@option("--part", is_flag=True, help="save memory in a huge collection: seek no move from outside FOLDER")
@option("--ray", type=_ray_address, metavar="ADDRESS", help="work on this Ray cluster: auto or HOST:PORT")
@option("--parquet", type=_parquet_folder, metavar="DIR", help="write Parquet files here, and no collection")
@_dry_run
@_exclude
@_collection
@with_settings(ClientSettings)
def index_command(settings: ClientSettings, folder: str, exclude: tuple[str, ...], **flags: Any) -> None:
    """FOLDER may be s3://BUCKET/PREFIX."""
    from scenewise.cli import connection, folders
    from scenewise.library.folder.tree import Tree

    tree, ray, parquet = Tree(folder, exclude), flags.pop("ray"), flags.pop("parquet")
    if ray or parquet:
        from scenewise.cli.bulk import BulkJob

        return BulkJob(settings, tree, ray, parquet, **flags).run()
    connection.run(settings, lambda library: folders.index(library, tree, settings.max_body_mb, **flags))


@command()
@argument("folder")
@_dry_run
@_collection
@_without_models
def forget_command(settings: ClientSettings, **flags: Any) -> None:
    """The folder need not exist any more. No file is touched, and what people wrote is set aside."""
    from scenewise.cli import connection, folders

    connection.run_without_models(settings, lambda records: folders.forget(records, **flags))


@command()
@option("--json", "as_json", is_flag=True, help="print each group as a line of JSON")
@_collection
@_without_models
def duplicates_command(settings: ClientSettings, **flags: Any) -> None:
    """They may be resized, saved again, turned or cropped. The best comes first, and none is deleted."""
    from scenewise.cli import connection, duplicates

    connection.run_without_models(settings, lambda records: duplicates.list_duplicates(records, **flags))


@command()
@argument("paths", nargs=-1)
@_collection
@_without_models
def admit_command(settings: ClientSettings, **flags: Any) -> None:
    """Each of the PATHS is a file or a folder. With none, the files that are kept out are listed."""
    from scenewise.cli import connection, folders

    connection.run_without_models(settings, lambda records: folders.admit(records, **flags))


@command()
@option("--restore", type=_NUMBER, metavar="NUMBER", help="put these words back on their photo")
@option("--to", metavar="PHOTO", help="the file or id of another photo, for --restore")
@option("--erase", type=_NUMBER, metavar="NUMBER", multiple=True, help="erase these words; may be repeated")
@option("--erase-all", is_flag=True, help="erase all that is set aside in the collection")
@option("--json", "as_json", is_flag=True, help="print each entry as a line of JSON")
@_collection
@_without_models
def aside_command(settings: ClientSettings, **flags: Any) -> None:
    """They were written for pictures that have been replaced or removed."""
    from scenewise.cli import connection, set_aside

    job = set_aside.SetAsideJob(**flags)
    connection.run_without_models(settings, job.run)


@command()
@argument("query", nargs=-1)
@option("--after", type=_date, metavar="DATE", help="only photos taken on or after this year, month or day")
@option("--before", type=_date, metavar="DATE", help="only photos taken before it")
@option("--like", metavar="FILE", help="search by this picture")
@option(
    "--not", "without", multiple=True, metavar="TEXT", help="leave out photos that show this; may be repeated"
)
@option("--literal", is_flag=True, help="read no date, place, kind or negation from QUERY")
@option("--limit", type=click.IntRange(1, checks.MAX_PAGE_SIZE), default=10, help="default: 10")
@option("--filter", type=read_filter, metavar="JSON", help="""such as '{"objects": "dog"}'""")
@option(
    "--min-score", type=click.FloatRange(-1, 1), help="the lowest score that matches; -1 keeps every photo"
)
@option("--json", "as_json", is_flag=True, help="print each hit as a line of JSON")
@option("-0", "--null", is_flag=True, help="end each path with NUL, for xargs -0")
@_collection
@with_settings(ClientSettings)
def search_command(settings: ClientSettings, **flags: Any) -> None:
    """QUERY may name a date, a place or a kind of picture, as in "dog in Lisbon last summer"."""
    from scenewise.cli import connection, searching

    job = searching.SearchJob(max_mb=settings.max_body_mb, **flags)
    connection.run(settings, job.run, ["picture" if job.like else "text"], searches_once=True)


@command()
@argument("files", type=Path, nargs=-1, required=True)
@option("--format", type=click.Choice(["text", "jsonl", "csv"]), default="text")
@option("--style", type=_STYLE, default="quick", help="default: quick")
@option("--context", default="", metavar="TEXT", help="words that steer a detailed caption, such as a name")
@_max_words
@option("--people", type=_PEOPLE, default="described", help=_NEUTRAL)
@option("--draw", is_flag=True, help="save each picture with its boxes and relations, as NAME.scene.png")
@option("--out", type=Path, default=".", help="the folder for --draw (default: the current one)")
@option("--xmp", is_flag=True, help="write FILE.xmp, with any caption reviewed in the collection")
@_min_confidence
@_exclude
@_collection
@with_settings(ClientSettings)
def caption_command(settings: ClientSettings, **flags: Any) -> None:
    from scenewise.cli import captioning, connection

    job = captioning.CaptionJob(max_mb=settings.max_body_mb, **_with_caption_options(flags))
    if job.xmp and (connection.uses_server(settings) or settings.database_url or settings.data_dir.exists()):
        connection.run(settings, lambda library: job.run(library, reviews=library))
    else:
        connection.run_without_collections(settings, job.run)


@command()
@argument("target", type=click.Path(exists=True, path_type=Path), metavar="DIR")
@option("--write", is_flag=True, help="put the alt text in the pages")
@option("--check", is_flag=True, help="list the pictures that lack it, and fail if any do; runs no model")
@option("--review", type=Path, metavar="FILE", help="make a CSV to edit, or with --write apply it")
@option(
    "--placeholders", is_flag=True, help='take a file\'s name, or a word such as "image", for no alt text'
)
@option("--site-url", metavar="URL", help="where DIR is served, such as https://example.com/docs/ or /docs/")
@_exclude
@option("--style", type=_STYLE, default="detailed", help="default: detailed")
@_max_words
@option("--people", type=_PEOPLE, default="neutral", help=f"{_NEUTRAL} (default: neutral)")
@_min_confidence
@with_settings(ClientSettings, only=["url", *PipelineSettings.model_fields])
def alt_command(settings: ClientSettings, **flags: Any) -> None:
    """DIR is a folder of HTML, Markdown and CSV, or one such file. Nothing changes without --write."""
    if flags["check"] and (flags["write"] or flags["review"]):
        raise click.UsageError("--check changes nothing, so give it without --write and --review")
    from scenewise.cli.alt import AltJob

    AltJob(settings, **_with_caption_options(flags)).run()


def _with_caption_options(flags: dict[str, Any]) -> dict[str, Any]:
    names = flags.keys() & {"style", "context", "max_words", "people"}
    options = CaptionOptions(**{name: flags.pop(name) for name in names})
    if options.context and options.style != "detailed":
        raise click.UsageError("--context needs --style detailed")
    if len(options.context) > MAX_CONTEXT_LENGTH:
        raise click.UsageError(f"--context may have at most {MAX_CONTEXT_LENGTH} characters")
    bar = DOUBTFUL_BELOW[options.style] if flags["min_confidence"] is None else flags["min_confidence"]
    return flags | {"options": options, "min_confidence": bar}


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


@command()
@argument("collections", nargs=-1)
@option("--drop", is_flag=True, help="remove the copies and make no new ones, in order to leave Milvus")
@with_settings(DatabaseSettings)
def rebuild_search_command(settings: DatabaseSettings, collections: tuple[str, ...], drop: bool) -> None:
    """All are copied unless some are named. Until it ends, searches of a large collection get 503."""
    if not settings.search_url:
        raise click.UsageError("name the Milvus with --search-url")
    from scenewise.cli.rebuilding import rebuild_search

    rebuild_search(settings, settings.search_url, collections, drop)


@command()
@with_settings(DatabaseSettings)
def move_previews_command(settings: DatabaseSettings) -> None:
    """Servers with the same --preview-url may go on running. Run it again to resume."""
    if not settings.preview_url:
        raise click.UsageError("name the bucket with --preview-url s3://BUCKET/PREFIX")
    from scenewise.cli.maintenance import move_previews

    move_previews(settings)
