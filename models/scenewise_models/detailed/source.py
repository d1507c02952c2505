"""SmolVLM's files on the model hub, and its sizes."""

from scenewise_models.downloads import HubModel

WEIGHTS_FILE, TOKENIZER_FILE = "model.safetensors", "tokenizer.json"
SMOLVLM = HubModel(
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "753c1752602b5e739af7a7fa6947a635051897a3",
    ("config.json", WEIGHTS_FILE, TOKENIZER_FILE),
    {
        WEIGHTS_FILE: "d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
        TOKENIZER_FILE: "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a",
    },
    "1 GB",
    "SCENEWISE_SMOLVLM_DIR",
)

TOKEN_TABLE = "token_table.npy"
"""[49280, WIDTH] in half precision. It is compiled from the weights, and memory-mapped."""

SEEN_SIDE = 448
"""The side of the picture that the vision tower is given. It was trained at 512."""
LAYERS, WIDTH, HEADS, KEY_HEADS, HEAD_WIDTH = 32, 960, 15, 5, 64
ROTARY_BASE, NORM_EPSILON = 100_000, 1e-5
MAX_POSITIONS = 512
"""A prompt and its caption together are far shorter than this."""

PAST = tuple(f"past_{part}_{layer}" for layer in range(LAYERS) for part in ("keys", "values"))
"""The language model's inputs that hold its key-value cache, each [1, KEY_HEADS, tokens, HEAD_WIDTH]."""
PRESENT = tuple(name.replace("past", "present") for name in PAST)
"""Its outputs that hold the same, with the new tokens appended."""
