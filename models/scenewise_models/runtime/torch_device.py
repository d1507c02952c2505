"""Choosing torch's device, and telling when it is full."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from numpy.typing import NDArray

from scenewise_models.errors import SetupError
from scenewise_models.runtime.trial import try_device

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "cuda" or "cuda:N". A GPU is tried, and only "auto" falls back to the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name == "auto":
        try:
            return choose_device("cuda")
        except SetupError as error:
            log.warning("Running on the CPU. %s", error)
            return torch.device("cpu")
    if name not in [f"cuda{index}" for n in range(torch.cuda.device_count()) for index in ("", f":{n}")]:
        raise SetupError(f"torch finds no device {name}. Use --device cpu, or install a CUDA build of torch.")

    def trial(x: NDArray, w: NDArray) -> NDArray:
        y = torch.conv2d(torch.as_tensor(x, device=name), torch.as_tensor(w, device=name))
        return (y @ y).neg().numpy(force=True)

    try_device(name, trial)
    return torch.device(name)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raises Python's MemoryError for torch's."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from None
