"""Visual features for captions that have no photo.

On real pairs, a picture's vector is regressed on the sum of its caption's word vectors and on its objects,
and a region's feature on the picture's vector and the region's class. Sampling from those fits, residual
noise included, gives features that say about as much about a caption as a real photo does.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.networks.boxes import area
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.training.scene.scenes import Scenes

_PICTURE_RIDGE, _REGION_RIDGE = 30.0, 1.0
_SCENES_FOR_REGIONS = 5000


class LinearGaussian:
    """Fits y ~ N(W x + b, covariance) by ridge regression. Rows of x should have a norm near 1."""

    def __init__(self, x: Tensor, y: Tensor, ridge: float) -> None:
        x_mean, y_mean = x.mean(0), y.mean(0)
        x, y = x - x_mean, y - y_mean
        self._weight = torch.linalg.solve(x.T @ x + ridge * torch.eye(x.shape[1], device=x.device), x.T @ y)
        self._bias = y_mean - x_mean @ self._weight
        residual = y - x @ self._weight
        variances, axes = torch.linalg.eigh((residual.T @ residual / len(x)).double())
        self._spread = (axes * variances.clamp(min=0).sqrt()).T.float()

    def sample(self, x: Tensor, noise: float) -> Tensor:
        mean = x @ self._weight + self._bias
        return mean + noise * torch.randn_like(mean) @ self._spread


class FeatureSynthesiser:
    def __init__(self, real: Scenes, meanings: Tensor, pooler: RegionPooler, noise: float) -> None:
        """`meanings` holds the unit sum of the word vectors of a caption of each of the `real` scenes."""
        self._pooler, self._noise = pooler, noise
        # The fit is of what the meaning itself leaves, so that subjects outside the real photos carry over.
        self._direct = float(((real.pooled - real.pooled.mean(0)) * meanings).sum(1).mean())
        left = real.pooled - self._direct * meanings
        self._picture = LinearGaussian(self._picture_inputs(real, meanings), left, _PICTURE_RIDGE)
        few = real.rows(torch.randperm(len(meanings), device=meanings.device)[:_SCENES_FOR_REGIONS])
        found = few.scores[:, 1:] > 0
        found[:, 0] = True  # So that a detector that finds nothing still gives a fit.
        inputs = self._region_inputs(few, few.pooled)[found]
        self._region = LinearGaussian(inputs, few.features[:, 1:][found], _REGION_RIDGE)

    def pictures(self, layouts: Scenes, meanings: Tensor) -> Tensor:
        left = self._picture.sample(self._picture_inputs(layouts, meanings), self._noise)
        return F.normalize(self._direct * meanings + left, dim=-1)

    def __call__(self, layouts: Scenes, meanings: Tensor) -> Scenes:
        pooled, found = self.pictures(layouts, meanings), layouts.scores[:, 1:] > 0
        features = pooled.new_zeros(*layouts.scores.shape, pooled.shape[1])
        features[:, 0] = self._pooler.standard_pooled(pooled)
        features[:, 1:][found] = self._region.sample(self._region_inputs(layouts, pooled)[found], self._noise)
        return layouts._replace(pooled=pooled, features=features)

    def _classes(self, scenes: Scenes) -> Tensor:
        classes = torch.arange(self._pooler.picture_label, device=scenes.labels.device)
        return (scenes.labels[:, 1:, None] == classes).float()

    def _picture_inputs(self, scenes: Scenes, meanings: Tensor) -> Tensor:
        prominence = (scenes.scores * area(scenes.boxes).sqrt())[:, 1:, None]
        return torch.cat([meanings, (self._classes(scenes) * prominence).amax(1)], -1)

    def _region_inputs(self, scenes: Scenes, pooled: Tensor) -> Tensor:
        size = area(scenes.boxes[:, 1:, None]).sqrt()
        return torch.cat([pooled[:, None].expand(-1, size.shape[1], -1), self._classes(scenes), size], -1)
