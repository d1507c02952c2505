"""GCN-LSTM's semantic graph (Yao et al. 2018, section 3.1).

Where P(none | i, j) < 0.5, a directed edge from i to j carries the likeliest predicate.
"""

import numpy as np
from numpy.typing import NDArray

from scenewise_models.scene.spatial_graph import distinct_pairs


def listed_objects(scores: NDArray, floor: float) -> NDArray[np.bool_]:
    """Marks the regions [..., R] that are sure enough to list and relate. Region 0 is the whole picture."""
    listed = scores >= floor
    listed[..., 0] = False
    return listed


def semantic_graph(probabilities: NDArray, listed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Probabilities [..., R, R, 1 + predicates], "none" first -> labels [..., R, R], 0 for no edge."""
    related = (probabilities[..., 0] < 0.5) & distinct_pairs(listed)
    return (probabilities[..., 1:].argmax(-1) + 1) * related
