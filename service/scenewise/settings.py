"""Every setting, declared once: a field here is a flag and a SCENEWISE_* variable.

Only the standard library is imported, so that `--help` answers at once.
"""
# ruff: noqa: RUF009

import argparse
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from scenewise.keys import ApiKey

MEGABYTE = 1_000_000


def _setting(default: object, parse: Callable[[str], object], description: str) -> Any:
    return field(default=default, metadata={"parse": parse, "description": description})


def _integer(least: int, most: int = 1_000_000) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "0", "false", "no"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("1", "true", "yes")


def _list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _keys(text: str) -> tuple[ApiKey, ...]:
    try:
        return tuple(map(ApiKey.parse, _list(text)))
    except ValueError as error:  # argparse would print the keys.
        raise argparse.ArgumentTypeError(str(error)) from None


def _log_format(text: str) -> str:
    if text not in ("text", "json"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither text nor json")
    return text


def _path(text: str) -> Path:
    return Path(text).expanduser()


@dataclass(frozen=True)
class Settings:
    host: str = _setting("127.0.0.1", str, "address to listen on")
    port: int = _setting(8000, _integer(0, 65535), "port to listen on; 0 picks a free one")
    data_dir: Path | None = _setting(
        None, _path, "folder of the collections (default: the user's data folder)"
    )
    database_url: str | None = _setting(
        None, str, "postgresql://... or sqlite:///PATH (default: scenewise.db in the data folder)"
    )
    redis_url: str | None = _setting(None, str, "keep the cache in this Redis, not in the process")
    cache_mb: int = _setting(32, _integer(0), "size of the in-process cache; 0 turns it off")

    api_keys: tuple[ApiKey, ...] = _setting((), _keys, "comma-separated KEY[:read|write[:COLLECTION+...]]")
    allow_no_key: bool = _setting(False, _switch, "listen beyond loopback although no key is set")
    allowed_hosts: tuple[str, ...] = _setting((), _list, "host names to answer to when no key is set, or *")

    batch_size: int | None = _setting(None, _integer(1), "largest batch (default: what suits the device)")
    queue_size: int | None = _setting(
        None, _integer(1), "inputs that may wait, per model and priority (default: 64, or 4 batches if more)"
    )
    max_body_mb: int = _setting(100, _integer(1), "largest request body")
    log_format: str = _setting("text", _log_format, "text, or json with a line for each request")

    # From here on, each is also a field of EngineOptions.
    weights: Path | None = _setting(None, _path, "folder of trained weights (default: the shipped ones)")
    backbone_dir: Path | None = _setting(
        None, _path, "folder of the backbone's files, in place of a download"
    )
    cache_dir: Path | None = _setting(None, _path, "folder of the models as built for this machine")
    device: str = _setting("auto", str, "auto, cpu, cuda or cuda:N")
    precision: str = _setting("auto", str, "auto, int8, fp16 or fp32")
    threads: int | None = _setting(None, _integer(1), "CPU threads for the models (default: the CPU limit)")
    runtime: str = _setting("onnx", str, "onnx or torch")
    detector: str = _setting("fast", str, "fast, detr or detectron2")
    detr_size: int | None = _setting(None, _integer(1), "side of DETR's square input, in pixels")
    detr_dir: Path | None = _setting(None, _path, "folder of DETR's weights, in place of a download")
    detectron2_config: Path | None = _setting(None, _path, "the Faster R-CNN's YAML config")
    detectron2_checkpoint: Path | None = _setting(None, _path, "its weights")
    detectron2_classes: Path | None = _setting(
        None, _path, "its class names, one a line (default: those of the config's data set)"
    )


_NAMES = tuple(setting.name for setting in fields(Settings))
ENGINE_SETTINGS = _NAMES[_NAMES.index("weights") :]


def add_flags(parser: argparse._ActionsContainer, only: Collection[str] | None = None) -> None:
    """A flag wins over its variable, which wins over the default. An empty variable counts as unset."""
    for setting in fields(Settings):
        if only is not None and setting.name not in only:
            continue
        parse, description = setting.metadata["parse"], setting.metadata["description"]
        bare: dict[str, Any] = {"nargs": "?", "const": True} if parse is _switch else {}
        parser.add_argument(
            "--" + setting.name.replace("_", "-"),
            type=parse,
            # argparse passes a default that is a string through `type`.
            default=os.environ.get(f"SCENEWISE_{setting.name.upper()}") or setting.default,
            help=f"{description} (default: {setting.default})" if setting.default else description,
            **bare,
        )


def from_flags(flags: argparse.Namespace) -> Settings:
    return Settings(**{f.name: getattr(flags, f.name) for f in fields(Settings) if f.name in flags})
