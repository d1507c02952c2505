"""Imports and models make many objects that live to the end, and the garbage collector is kept off them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Searching them for garbage, as they come and again at exit, would take a sixth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
