"""SmolVLM as it is served, on either runtime."""

import logging

import numpy as np
from safetensors.numpy import load_file

from scenewise_models.compiling.smolvlm import (
    REFERENCE,
    SHIPPED_SMOLVLM,
    reference_picture,
    smolvlm_sources,
    token_files,
)
from scenewise_models.detailed.smolvlm import SmolVlm
from scenewise_models.errors import SetupError
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.interface import Runtime

log = logging.getLogger(__name__)

LEAST_REFERENCE_OVERLAP = 0.7


def open_smolvlm(options: EngineOptions, runtime: Runtime) -> SmolVlm:
    """Downloads and builds it if need be, in the first precision that is right on this machine."""
    folder = token_files(options)
    for precision in runtime.precisions(options.precision):
        sources = smolvlm_sources(options, precision, runtime.device)
        model = SmolVlm(folder, *(runtime.open(source, all_cores=True) for source in sources))
        if (overlap := reference_overlap(model)) >= LEAST_REFERENCE_OVERLAP:
            return model
        log.warning("SmolVLM in %s is wrong here: it shares %.2f with its reference.", precision, overlap)
    raise SetupError(f"SmolVLM gives wrong results on {runtime.device}. Try another --runtime or --device.")


def reference_overlap(model: SmolVlm) -> float:
    """Returns how much probability its next word has in common with torch's, in fp32."""
    reference = load_file(SHIPPED_SMOLVLM / REFERENCE)
    found = model.first_word(reference_picture())[reference["tokens"]]
    return float(np.minimum(found, reference["probabilities"]).sum())
