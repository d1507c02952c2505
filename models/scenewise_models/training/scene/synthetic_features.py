"""Visual features for captions that have no photo.

On real pairs, a picture's vector is regressed on its caption's words and its objects, and a region's
feature on the picture's vector and the region's name. Sampling from those fits, residual noise
included, gives features that say about as much about a caption as a real photo does. Words stand in
for the backbone's text vector because encoding every caption would take a CPU longer than training.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.networks.boxes import area
from scenewise_models.networks.decoder import PADDING
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.training.scene.scenes import Scenes

_RIDGE = 1.0
_INPUT_WORDS = 2000
_SCENES_FOR_REGIONS = 5000


class LinearGaussian:
    """y ~ N(W x + b, covariance), by ridge regression. Rows of x should have a norm near 1."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        x_mean, y_mean = x.mean(0), y.mean(0)
        x, y = x - x_mean, y - y_mean
        self._weight = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1], device=x.device), x.T @ y)
        self._bias = y_mean - x_mean @ self._weight
        residual = y - x @ self._weight
        variances, axes = torch.linalg.eigh((residual.T @ residual / len(x)).double())
        self._spread = (axes * variances.clamp(min=0).sqrt()).T.float()

    def sample(self, x: Tensor, noise: float) -> Tensor:
        mean = x @ self._weight + self._bias
        return mean + noise * torch.randn_like(mean) @ self._spread


class FeatureSynthesiser:
    def __init__(
        self, real: Scenes, words: Tensor, vocabulary: int, pooler: RegionPooler, noise: float
    ) -> None:
        """`words` [N, T] holds a caption for each of the `real` scenes."""
        self._pooler, self._noise = pooler, noise
        counts = words[words != PADDING].bincount(minlength=vocabulary)
        common = counts.topk(min(_INPUT_WORDS, vocabulary)).indices
        # One more entry than there are words, where PADDING's index of -1 finds a weight of zero.
        self._column, self._weight = counts.new_zeros(vocabulary + 1), real.scores.new_zeros(vocabulary + 1)
        self._column[common] = torch.arange(len(common), device=words.device)
        self._weight[common] = (len(words) / counts[common].clamp(min=1)).log().clamp(0, 5)
        self._columns = len(common)

        self._picture = LinearGaussian(self._picture_inputs(real, words), real.pooled)
        few = real.rows(torch.randperm(len(words), device=words.device)[:_SCENES_FOR_REGIONS])
        found = few.scores[:, 1:] > 0
        found[:, 0] = True  # So that a detector that finds nothing still gives a fit.
        self._region = LinearGaussian(self._region_inputs(few, few.pooled)[found], few.features[:, 1:][found])

    def __call__(self, layouts: Scenes, words: Tensor) -> Scenes:
        pooled = F.normalize(self._picture.sample(self._picture_inputs(layouts, words), self._noise), dim=-1)
        features, found = pooled.new_zeros(*layouts.scores.shape, pooled.shape[1]), layouts.scores[:, 1:] > 0
        features[:, 0] = self._pooler.standard_pooled(pooled)
        features[:, 1:][found] = self._region.sample(self._region_inputs(layouts, pooled)[found], self._noise)
        return layouts._replace(pooled=pooled, features=features)

    def _names(self, scenes: Scenes) -> Tensor:
        classes = torch.arange(self._pooler.picture_label, device=scenes.labels.device)
        return (scenes.labels[:, 1:, None] == classes).float()

    def _picture_inputs(self, scenes: Scenes, words: Tensor) -> Tensor:
        said = self._weight.new_zeros(len(words), self._columns)
        said.scatter_reduce_(1, self._column[words], self._weight[words], "amax")
        prominence = (scenes.scores * area(scenes.boxes).sqrt())[:, 1:, None]
        return torch.cat([F.normalize(said, dim=-1), (self._names(scenes) * prominence).amax(1)], -1)

    def _region_inputs(self, scenes: Scenes, pooled: Tensor) -> Tensor:
        size = area(scenes.boxes[:, 1:, None]).sqrt()
        return torch.cat([pooled[:, None].expand(-1, size.shape[1], -1), self._names(scenes), size], -1)
