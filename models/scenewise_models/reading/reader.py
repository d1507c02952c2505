"""Reads the text in a picture. OpenCV and the networks are loaded when the first picture comes."""

import logging
import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from scenewise_models.results import Reading

if TYPE_CHECKING:
    from scenewise_models.reading.networks import Networks

log = logging.getLogger(__name__)


class Reader:
    """It is thread-safe."""

    def __init__(self, threads: int) -> None:
        self._threads, self._lock = threads, threading.Lock()
        self._networks: Networks | None = None
        self.is_installed = find_spec("onnxruntime") is not None
        if not self.is_installed:
            log.warning('Text in pictures is not read without ONNX Runtime. Run `pip install ".[cpu]"`.')

    def read(
        self,
        image: Image.Image,
        *,
        whole: bool = True,
        is_scene: bool = False,
        pause: Callable[[], None] = lambda: None,
    ) -> Reading:
        """`image` is RGB, decoded at `reading_side`. Without `whole`, only the main words are read.

        `is_scene` says that the picture is not about its text, which must then be prominent to be quoted.
        `pause` is called before each short step, and may block to let other work go first.
        """
        from scenewise_models.reading.networks import Networks
        from scenewise_models.reading.page import read_picture

        with self._lock:
            self._networks = self._networks or Networks(self._threads)
        return read_picture(self._networks, np.asarray(image), whole, is_scene, pause)
