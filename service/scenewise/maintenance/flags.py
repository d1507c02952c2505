"""The flags of `export`, `import` and `reindex`. Nothing heavy is imported, for a quick `--help`."""

import argparse
from pathlib import Path

from scenewise import settings

_DATABASE_SETTINGS = ("data_dir", "database_url")


def add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="where to write; - is standard output")
    parser.add_argument("collections", nargs="*", metavar="COLLECTION", help="default: all")
    parser.add_argument("--replace", action="store_true", help="replace FILE, once the new one is whole")
    settings.add_flags(parser, only=_DATABASE_SETTINGS)


def add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--replace", action="store_true", help="replace photos whose ids are there already")
    settings.add_flags(parser, only=_DATABASE_SETTINGS)


def add_reindex(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("collections", nargs="*", metavar="COLLECTION", help="default: all")
    settings.add_flags(parser, only=(*_DATABASE_SETTINGS, *settings.ENGINE_SETTINGS))
