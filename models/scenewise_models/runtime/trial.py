"""The sum by which a GPU is tried. A missing kernel or library shows only when something runs.

Its convolution needs cuDNN, its product cuBLAS, and its negation a kernel of the runtime's own.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scenewise_models.errors import SetupError

TRIAL_GRAPH = """<ir_version: 9, opset_import: ["": 20]>
trial (float[2, 2, 4, 4] x, float[2, 2, 3, 3] w) => (float[2, 2, 2, 2] z) {
    y = Conv(x, w)
    product = MatMul(y, y)
    z = Neg(product)
}"""
_RESULT = -2 * 18 * 18


def try_device(device: str, run: Callable[..., NDArray]) -> None:
    """`run(x, w)` computes what TRIAL_GRAPH does, on that device. Raises SetupError if it cannot."""
    try:
        result = run(np.ones((2, 2, 4, 4), np.float32), np.ones((2, 2, 3, 3), np.float32))
        if not np.allclose(result, _RESULT, rtol=0.01):  # A kernel can fail to launch without an error.
            raise ArithmeticError("a trial sum came out wrong")
    except Exception as error:  # Neither library has a base class for its errors.
        cause = " ".join(str(error).split())
        remedy = (
            "This runtime has no kernels for that card: see the supported cards in docs/gpu.md, try the "
            "other --runtime"
            if "no kernel image" in cause
            else "Check the card, its driver and the CUDA and cuDNN libraries"
        )
        raise SetupError(
            f"{device} did not start. {remedy}, or use --device cpu. The cause: {cause}"
        ) from error
