"""Errors whose message is written for the user: it names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class ModelsError(Exception):
    """The base of this package's errors."""


class InputError(ModelsError):
    """A picture, a text or a data file cannot be used."""


class SetupError(ModelsError):
    """A runtime, a device or a weights file is missing or unusable."""


@contextmanager
def needs_library(part: str, remedy: str) -> Iterator[None]:
    """Turns a failed import of an optional library into a SetupError."""
    try:
        yield
    except ImportError as error:
        raise SetupError(f"{part} lacks a library ({error}). {remedy}") from error
