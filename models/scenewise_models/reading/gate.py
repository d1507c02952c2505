"""Tells from the backbone's vector whether a picture is worth reading, which costs many times more."""

from safetensors.numpy import load_file

from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.recognition import Recognition

GATE_FILE = SHIPPED_WEIGHTS / "text_gate" / "probe.safetensors"
"""tools/fit_text_gate.py writes it. It depends only on the backbone, so it serves all weights."""
_ALWAYS_READ = ("screenshot", "document", "chart", "diagram", "map", "logo")
_STRIP = 2.5
"""A picture this many times as long as it is wide is usually a banner or a scrolled screenshot."""


class TextGate:
    def __init__(self) -> None:
        probe = load_file(GATE_FILE)
        self._direction, self._bar = probe["direction"], probe["bar"].item()

    def sees_text(self, found: Recognition, size: tuple[int, int]) -> bool:
        if found.kind.kind.text in _ALWAYS_READ or max(size) >= _STRIP * min(size):
            return True
        return bool(found.picture @ self._direction > self._bar)
