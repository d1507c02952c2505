"""Training settings. The defaults made the shipped weights."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from scenewise_models.errors import InputError


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    decay: float = 0.1
    muon: bool = True


@dataclass(frozen=True)
class SceneRecipe:
    views: int = 6
    """Crops and flips of each training photo, on a GPU. A CPU uses the photo itself only."""
    word_count: int = 10
    """How often a word must occur to be learned."""
    noise: float = 0.8
    """Scales the noise in the features that are made up for photoless captions."""
    swapped: float = 0.4
    """The share of sentences in which a noun is swapped for a related name."""
    swapped_with_boxes: float = 0.15
    """The same, for photoless captions that have boxes."""


@dataclass(frozen=True)
class CaptionRecipe(Schedule):
    photoless_share: float = 0.4
    sentence_share: float = 0.2
    dropout: float = 0.15


@dataclass(frozen=True)
class TuningRecipe(Schedule):
    samples: int = 5
    hallucination: float = 0.3
    """Taken off the reward of a caption that names an object which is not there."""


@dataclass(frozen=True)
class SearchTexts:
    """Which captions go through the backbone, which is most of what search costs to train."""

    per_photo: int = 1
    keywords: int = 700


@dataclass(frozen=True)
class SearchRecipe(Schedule):
    triplet: float = 1.0
    contrastive: float = 1.0
    keywords: float = 1.0
    generation: float = 0.1
    anchor: float = 1.0
    """The weight of the pull towards the backbone's own vectors."""


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    presence: Schedule = Schedule(steps=400, batch=512, rate=3e-3, decay=1.0, muon=False)
    detector: Schedule = Schedule(steps=7000, batch=16, rate=4e-3)
    relations: Schedule = Schedule(steps=1200, batch=128, rate=8e-3, decay=0.3)
    scenes: SceneRecipe = SceneRecipe()
    words: Schedule = Schedule(steps=500, batch=1024, rate=3e-3, decay=0.0, muon=False)
    captions: CaptionRecipe = CaptionRecipe(steps=4500, batch=192, rate=6e-3)
    tuning: TuningRecipe = TuningRecipe(steps=600, batch=48, rate=3e-4, decay=0.0, muon=False)
    tuned_share: float = 0.5
    """How far the weights move from where cross-entropy left them towards the tuned ones."""
    agreement_weight: float = 7.0
    phrase_bar: float = 0.77
    texts: SearchTexts = SearchTexts()
    search: SearchRecipe = SearchRecipe(steps=80, batch=512, rate=1e-3, muon=False)

    def with_effort(self, effort: float) -> "Recipe":
        """Every stage sees `effort` times as many examples, by more steps and larger batches alike."""
        share = effort**0.5
        scaled: dict[str, Any] = {
            field.name: replace(
                one, steps=max(2, round(one.steps * share)), batch=max(4, round(one.batch * share))
            )
            for field in fields(self)
            if isinstance(one := getattr(self, field.name), Schedule)
        }
        return replace(self, **scaled)

    def with_settings(self, settings: Iterable[str]) -> "Recipe":
        """Applies settings such as `captions.steps=500`."""
        recipe = self
        for setting in settings:
            path, _, text = setting.partition("=")
            try:
                recipe = _replace_at(recipe, path.split("."), text)
            except (AttributeError, TypeError, ValueError) as error:
                raise InputError(f"Cannot apply --set {setting}: {error}") from error
        return recipe


def _replace_at(value: Any, path: list[str], text: str) -> Any:
    if path:
        return replace(value, **{path[0]: _replace_at(getattr(value, path[0]), path[1:], text)})
    if is_dataclass(value):
        raise ValueError(f"name one of its settings: {', '.join(field.name for field in fields(value))}")
    return bool(int(text)) if isinstance(value, bool) else type(value)(text)
