"""Choosing torch's device, and telling when it is full."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from scenewise_models.errors import SetupError


def choose_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    name = "cuda" if name == "auto" else name
    if name not in [f"cuda{index}" for n in range(torch.cuda.device_count()) for index in ("", f":{n}")]:
        raise SetupError(f"torch finds no device {name}. Use --device cpu, or install a CUDA build of torch.")
    return torch.device(name)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raises Python's MemoryError for torch's."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from None
