from math import atan2, ceil, degrees, hypot

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenewise_models.scene.spatial_graph import spatial_graph

# On a grid of sixteenths the arithmetic is exact, and ties such as theta = 0 or 45 degrees are common.
SIDE = 16
spans = st.lists(st.integers(0, SIDE), min_size=2, max_size=2, unique=True).map(sorted)
grid_boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), spans, spans)
any_spans = st.lists(st.floats(0, 1, width=32), min_size=2, max_size=2).map(sorted)
any_boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), any_spans, any_spans)
REVERSE = np.array([0, 2, 1, 3, 8, 9, 10, 11, 4, 5, 6, 7])


def classes(*boxes):
    return spatial_graph(np.array(boxes, np.float32) / SIDE, np.ones(len(boxes), bool))


def by_the_paper(i, j):
    def cells(box):
        return {(x, y) for x in range(box[0], box[2]) for y in range(box[1], box[3])}

    right, up = (j[0] + j[2] - i[0] - i[2]) / 2, (i[1] + i[3] - j[1] - j[3]) / 2
    if cells(i) > cells(j):
        return 1
    if cells(i) < cells(j):
        return 2
    if len(cells(i) & cells(j)) / len(cells(i) | cells(j)) > 0.5 or right == up == 0:
        return 3
    if hypot(right, up) >= hypot(SIDE, SIDE) / 2:
        return 0
    return ceil((round(degrees(atan2(up, right)), 6) % 360 or 360) / 45) + 3


@pytest.mark.parametrize(
    ("right", "up", "expected"),
    [
        (4, 0, 11),
        (4, 1, 4),
        (4, 4, 4),
        (1, 4, 5),
        (0, 4, 5),
        (-4, 4, 6),
        (-4, 0, 7),
        (-4, -4, 8),
        (0, -4, 9),
        (4, -4, 10),
        (4, -1, 11),
    ],
)
def test_theta_runs_anticlockwise_with_y_up_and_zero_counts_as_360(right, up, expected):
    assert classes((7, 7, 9, 9), (7 + right, 7 - up, 9 + right, 9 - up))[0, 1] == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [((0, 0, 6, 5), 1), ((0, 0, 6, 7), 2), ((0, 0, 6, 6), 3), ((1, 0, 7, 6), 3), ((2, 0, 8, 6), 11)],
)
def test_containment_goes_before_overlap_and_an_iou_of_a_half_is_no_overlap(other, expected):
    assert classes((0, 0, 6, 6), other)[0, 1] == expected


def test_centres_half_a_diagonal_apart_have_no_edge():
    assert classes((0, 0, 2, 2), (8, 7, 10, 9), (9, 8, 11, 10))[0].tolist() == [0, 11, 0]


@settings(max_examples=200)
@given(st.lists(grid_boxes, min_size=2, max_size=5))
def test_every_pair_has_the_papers_class(boxes):
    expected = [[by_the_paper(i, j) * (m != n) for n, j in enumerate(boxes)] for m, i in enumerate(boxes)]
    assert classes(*boxes).tolist() == expected


@given(st.lists(any_boxes, min_size=2, max_size=6))
def test_the_reverse_edge_is_half_a_turn_away(boxes):
    graph = spatial_graph(np.array(boxes, np.float32), np.ones(len(boxes), bool))
    assert (REVERSE[graph] == graph.T).all()


@given(st.lists(st.tuples(grid_boxes, st.booleans()), min_size=1, max_size=6))
def test_padding_has_no_edges_and_changes_no_others(regions):
    boxes, present = map(np.array, zip(*regions, strict=True))
    graph = spatial_graph(boxes[None] / SIDE, present[None])[0]
    assert (graph == classes(*boxes) * np.outer(present, present)).all()
