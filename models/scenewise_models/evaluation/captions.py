"""Caption figures: COCO's standard scorer, and counts of faults that it hardly punishes."""

import shutil
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from scenewise_models.captioning.mentions import Mentions
from scenewise_models.captioning.vocabulary import split_words
from scenewise_models.data.photos import Photo
from scenewise_models.errors import SetupError
from scenewise_models.results import Caption

# Wider than the decoder's own rules, and apart from them, so that the counts can show what those miss.
_NEED_MORE = (
    "a an the and or but of in on at to with by for from into onto near next under beside between against "
    "is are has have its his their that which who while as some very several each another 's"
)
_WELL_COVERED = {
    "person",
    "bicycle",
    "car",
    "motorcycle",
    "airplane",
    "bus",
    "train",
    "truck",
    "boat",
    "cat",
    "dog",
}


def require_java() -> None:
    if not shutil.which("java"):
        raise SetupError("COCO's caption scorer needs Java: install a runtime such as default-jre-headless.")


def caption_figures(
    written: Sequence[Caption], photos: Sequence[Photo], classes: list[str]
) -> dict[str, float | None]:
    """Scores are out of 100, as papers print them. pycocoevalcap's `Cider` is CIDEr-D."""
    captions = [caption.text for caption in written]
    ours, theirs = _tokenized([[text] for text in captions]), _tokenized([one.captions for one in photos])
    ciders = 100 * Cider().compute_score(theirs, ours)[1]
    least_confident = np.argsort([caption.confidence for caption in written])[: len(written) // 5]
    boxed = any(photo.objects for photo in photos)
    common = np.array([any(name in _WELL_COVERED for name, _ in photo.objects) for photo in photos])
    return {
        "cider_d": float(ciders.mean()),
        "bleu_4": 100 * Bleu(4).compute_score(theirs, ours, verbose=0)[0][3],
        "cider_d_least_confident_fifth": _mean(ciders[least_confident]),
        "cider_d_person_vehicle_or_pet": _mean(ciders[common]),
        "cider_d_other_photos": _mean(ciders[~common]) if boxed else None,
        "chair": chair(captions, photos, classes) if boxed else None,
        "mean_words": fmean(len(split_words(caption)) for caption in captions),
        "distinct": len(set(captions)),
        "stop_mid_phrase": sum(map(stops_mid_phrase, captions)),
        "repeat_a_phrase": sum(map(repeats_a_phrase, captions)),
    }


def _mean(scores: NDArray) -> float | None:
    return float(scores.mean()) if len(scores) else None


def chair(captions: Sequence[str], photos: Sequence[Photo], classes: list[str]) -> float:
    """Returns the percentage of captions that name a class which no box or reference caption has."""
    mentions = Mentions(classes)
    pairs = zip(captions, photos, strict=True)
    return 100 * fmean(not mentions(caption) <= mentions.true_of(photo) for caption, photo in pairs)


def stops_mid_phrase(caption: str) -> bool:
    """It ends on an article, a preposition, a conjunction or the like."""
    return split_words(caption)[-1] in _NEED_MORE.split()


def repeats_a_phrase(caption: str) -> bool:
    """It doubles a word, or says again three words, or two that end in a content word ("a sink")."""
    words = split_words(caption)
    pairs = list(pairwise(words))
    phrases = [
        *(pair for pair in pairs if pair[1] not in _NEED_MORE.split()),
        *zip(words, words[1:], words[2:], strict=False),
    ]
    return any(first == second for first, second in pairs) or len(set(phrases)) < len(phrases)


def _tokenized(texts: Sequence[Sequence[str]]) -> dict[int, list[str]]:
    require_java()
    # The tokenizer pairs captions with output lines, and any kind of line break would shift them.
    groups = {row: [{"caption": " ".join(text.split())} for text in group] for row, group in enumerate(texts)}
    try:
        tokenized = PTBTokenizer().tokenize(groups)
    except OSError as error:
        raise SetupError(f"COCO's caption scorer must be able to write to its own folder: {error}") from error
    if sum(map(len, tokenized.values())) != sum(map(len, texts)):
        raise SetupError("COCO's caption tokenizer failed: check that `java -version` runs.")
    return tokenized
