"""A backbone of the real one's shape with seeded random weights, for a machine that is offline."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import tokenizers
import torch
import transformers

from scenewise_models.backbone import source
from scenewise_models.serving import backbone


def install_backbone(folder: Path, captions: Sequence[Sequence[str]]) -> Path:
    """Writes it into `folder`, and turns off the checks by which this process would refuse it.

    Its tokenizer knows only the words of `captions`, since the token table's size costs no time.
    """
    source.SHA256.clear()
    backbone.LEAST_REFERENCE_COSINE = -1
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    special = ["<pad>", "<eos>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator(map(str.lower, chain.from_iterable(captions)), trainer)

    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config={"vocab_size": tokenizer.get_vocab_size()})
    transformers.SiglipModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / source.TOKENIZER_FILE))
    return folder
