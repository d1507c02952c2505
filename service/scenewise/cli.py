"""The `scenewise` command. Each subcommand imports what it needs only when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from scenewise import settings
from scenewise.errors import ServiceError, StartupError
from scenewise.folder import flags as folder_flags
from scenewise.logs import start_logging
from scenewise.maintenance import flags as maintenance_flags
from scenewise_models.errors import ModelsError

_MAINTENANCE = {
    "export": ("exporting", maintenance_flags.add_export, "write collections to a file, as a backup"),
    "import": ("importing", maintenance_flags.add_import, "add the collections in an exported file"),
    "reindex": ("reindexing", maintenance_flags.add_reindex, "move collections to the present models"),
}
# These parse their own arguments, and each needs an extra.
_DELEGATED = {
    "train": ("scenewise.model_commands", "train", "train the shipped models from COCO-format data"),
    "finetune": (
        "scenewise.model_commands",
        "train",
        "adapt the models to your own photos",
    ),
    "evaluate": (
        "scenewise.model_commands",
        "evaluate",
        "score captions, search, objects and relations",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """In one line, without the usage."""
        self.exit(2, f"{self.prog}: {message}. See: {self.prog} --help\n")


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        if arguments and arguments[0] in _DELEGATED:
            _delegate(arguments[0], arguments[1:])
        else:
            flags = _parse(arguments)
            chosen = settings.from_flags(flags)
            start_logging(chosen.log_format)
            flags.run(flags, chosen)
    except (ModelsError, ServiceError) as error:
        sys.exit("scenewise: " + " ".join(str(error).split()))
    except BrokenPipeError:  # As under `| head`. Python would otherwise complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(130)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="scenewise", description="Photo captions, scene graphs and search.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    epilog = "Each flag is also a variable: --cache-dir is SCENEWISE_CACHE_DIR."

    serve = commands.add_parser("serve", help="run the HTTP service and its web page", epilog=epilog)
    serve.add_argument(
        "folder",
        nargs="?",
        type=folder_flags.folder,
        metavar="FOLDER",
        help="index this folder, and keep watching it",
    )
    folder_flags.add_collection(serve)
    settings.add_flags(serve)
    serve.set_defaults(run=_serve)

    for module, name, add_flags, description in (
        ("commands", "index", folder_flags.add_index, "add a folder's photos to a collection"),
        ("commands", "search", folder_flags.add_search, "print the paths of the photos that match a text"),
        ("captioning", "caption", folder_flags.add_caption, "describe picture files"),
    ):
        command = commands.add_parser(name, help=description, description=description)
        add_flags(command)
        command.set_defaults(run=partial(_run_client, module, name))

    prepare = commands.add_parser(
        "prepare", help="download and build the models ahead of time", epilog=epilog
    )
    settings.add_flags(prepare, only=settings.ENGINE_SETTINGS)
    prepare.set_defaults(run=_prepare)

    for name, (module, add_flags, description) in _MAINTENANCE.items():
        command = commands.add_parser(name, help=description, description=description)
        add_flags(command)
        command.set_defaults(run=partial(_maintain, module))

    for name, (*_, description) in _DELEGATED.items():
        commands.add_parser(name, help=description)
    if arguments and arguments[0] in _MAINTENANCE:  # Collections may be named after a flag too.
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


def _serve(flags: argparse.Namespace, chosen: settings.Settings) -> None:
    from scenewise.server import serve

    serve(chosen, flags.folder, flags.collection)


def _run_client(module: str, name: str, flags: argparse.Namespace, chosen: settings.Settings) -> None:
    import asyncio

    if isinstance(sys.stdout, io.TextIOWrapper):  # Any file's name can be printed, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    asyncio.run(getattr(importlib.import_module(f"scenewise.folder.{module}"), name)(flags, chosen))


def _maintain(module: str, flags: argparse.Namespace, chosen: settings.Settings) -> None:
    importlib.import_module(f"scenewise.maintenance.{module}").run(flags, chosen)


def _prepare(_: argparse.Namespace, chosen: settings.Settings) -> None:
    from scenewise.inference import engine_options
    from scenewise_models.engine import prepare

    prepare(engine_options(chosen))


def _delegate(name: str, arguments: list[str]) -> None:
    module, extra, _ = _DELEGATED[name]
    # torch's threads otherwise spin, which slows training many times over when a core is shared.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        getattr(importlib.import_module(module), name)(arguments)
    except ModuleNotFoundError as error:
        if not error.name or error.name.startswith("scenewise"):
            raise
        raise StartupError(
            f"{name} needs {error.name}, which is missing. In the checkout, run: pip install '.[{extra}]'"
        ) from error
