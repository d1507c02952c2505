"""The backbone's files, on the model hub and in the weights."""

from pathlib import Path

import scenewise_weights
from scenewise_models.downloads import HubModel

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.json"
FILES = ("config.json", WEIGHTS_FILE, TOKENIZER_FILE)
SHA256 = {
    WEIGHTS_FILE: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    TOKENIZER_FILE: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
}
BACKBONE = HubModel(REPOSITORY, REVISION, FILES, SHA256, "1.5 GB", "SCENEWISE_BACKBONE_DIR")

SHIPPED_BACKBONE = Path(scenewise_weights.__file__).parent / "backbone"
SALIENCE = "salience.safetensors"
"""Holds the `probe` that tells token merging which of a picture's tokens count."""
