"""The reward of self-critical tuning: CIDEr-D, less a charge for naming an object that is not there."""

from collections.abc import Sequence

from torch import Tensor

from scenewise_models.captioning.vocabulary import END
from scenewise_models.data.photos import Photo
from scenewise_models.training.captions.cider import Cider
from scenewise_models.training.captions.examples import ExampleMaker, Examples, name_numbers
from scenewise_models.training.captions.hallucination import Hallucinations
from scenewise_models.training.captions.pointers import spans
from scenewise_models.training.core.targets import caption_photos, pad_words, references


class Reward:
    """The end token counts as a word. Without it, "... on a table with a" would score well."""

    def __init__(
        self,
        photos: Sequence[Photo],
        examples: Examples,
        maker: ExampleMaker,
        classes: list[str],
        charge: float,
    ) -> None:
        """`examples` are those of the captions of `photos`."""
        self._photos, self._examples, self._maker, self._charge = photos, examples, maker, charge
        self._photo_of = caption_photos(photos, maker.device)
        self._cider = Cider(references(photos, maker.vocabulary, [END]).to(maker.device))
        self._invents = Hallucinations(photos, classes, maker.vocabulary, maker.device)

    def __call__(self, samples: Tensor, rows: Tensor) -> Tensor:
        """Scores the tokens [B, S, T] that were sampled for these examples [B]."""
        photo = self._photo_of[rows]
        spelled = [
            [word for token in sample for word in wording.get(token, [token])]
            for row, group in zip(rows.tolist(), samples.tolist(), strict=True)
            for wording in [self._wordings(row)]
            for sample in group
        ]
        words = pad_words(spelled).to(samples.device).view_as(samples)
        return self._cider(words, photo) - self._charge * self._invents(words, photo)

    def _wordings(self, row: int) -> dict[int, list[int]]:
        """Spells each pointer as the references name that thing, so that "beagle" is as good as "dog"."""
        vocabulary, lexicon = self._maker.vocabulary, self._maker.tables.lexicon
        names = name_numbers(self._examples.found[row])
        texts = [text for name in names for text in (lexicon.names[name].text, lexicon.names[name].plural)]
        wordings = dict(enumerate(texts, start=len(vocabulary)))
        for caption in self._photos[int(self._photo_of[row])].captions:
            replaced = self._maker.pointers.tokens(spans(caption, lexicon), names)[1]
            wordings |= {token: " ".join(span.words) for token, span in replaced.items()}
        return {token: vocabulary.encode(text) for token, text in wordings.items()}
