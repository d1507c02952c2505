"""Boxes, suppression and pooling, on cases worked by hand."""

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from scenewise_models.networks.boxes import generalised_iou, iou, pool_under, survivors
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.scene.regions import Detections

COLUMN_AND_ROW = tensor([[[column, row] for row in range(14) for column in range(14)]], dtype=torch.float32)


def test_overlaps_of_crossing_and_of_distant_boxes():
    box, others = tensor([0.0, 0, 2, 2]), tensor([[1.0, 1, 3, 3], [3, 3, 4, 4]])
    assert_close(iou(box, others), tensor([1 / 7, 0]))
    assert_close(generalised_iou(box, others), tensor([1 / 7 - 2 / 9, -11 / 16]))


@pytest.mark.parametrize(
    ("box_in_patches", "mean_column_and_row"),
    [
        ([3, 5, 4, 6], [3, 5]),
        ([3.2, 5.2, 3.4, 5.4], [3, 5]),
        ([2.5, 0, 4, 2], [(0.5 * 2 + 1 * 3) / 1.5, 0.5]),
        ([0, 0, 14, 14], [6.5, 6.5]),
        ([7, 7, 7, 7], [0, 0]),
    ],
)
def test_a_region_averages_patches_by_how_much_of_each_it_covers(box_in_patches, mean_column_and_row):
    pooled = pool_under(COLUMN_AND_ROW, tensor([[box_in_patches]]) / 14)
    assert pooled.flatten().tolist() == pytest.approx(mean_column_and_row, abs=1e-4)


def test_a_suppressed_box_suppresses_no_other():
    chain = tensor(
        [[[x, 0, x + 10, 10] for x in (0.0, 2, 4, 6, 30)]]
    )  # Neighbours have IoU 2/3, others 3/7 or less.
    assert survivors(iou(chain[:, :, None], chain[:, None]) > 0.5).tolist() == [[1, 0, 1, 0, 1]]


def test_the_detector_suppresses_within_a_class_and_sorts_by_score():
    class FixedCells(Detector):
        def cells(self, tokens, pooled):
            boxes, logits = torch.zeros(1, 784, 4), torch.full((1, 784, 2), -30.0)
            boxes[0, :3] = tensor([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.45], [0.6, 0.6, 1.2, 0.9]])
            logits[0, :3] = tensor([[0.9, 0], [0.8, 0.6], [0.7, 0]]).logit(eps=1e-9)
            return boxes, logits

    found = FixedCells(classes=2)(None, None)
    assert found.scores[0, :4].tolist() == pytest.approx([0.9, 0.7, 0.6, 0], abs=1e-6)
    assert found.labels[0, :3].tolist() == [0, 0, 1]
    assert_close(found.boxes[0, :3], tensor([[0, 0, 0.5, 0.5], [0.6, 0.6, 1, 0.9], [0, 0, 0.5, 0.45]]))


def test_regions_are_the_whole_picture_then_sure_detections_with_one_name_a_box():
    found = Detections(torch.zeros(1, 40, 4), torch.zeros(1, 40), torch.zeros(1, 40, dtype=torch.int64))
    found.boxes[0, :4] = tensor([[3, 5, 4, 6], [3, 5, 4, 6], [0, 0, 2, 2], [8, 8, 9, 9]]) / 14
    found.scores[0, :4], found.labels[0, :4] = tensor([0.9, 0.8, 0.6, 0.01]), tensor([1, 2, 3, 4])
    patches, pooled = torch.zeros(1, 196, 768), torch.zeros(1, 768)
    patches[..., :2], pooled[0, :2] = COLUMN_AND_ROW, tensor([3, 4])

    regions = RegionPooler(classes=7)(patches, pooled, found)
    assert regions.present[0].nonzero().flatten().tolist() == [0, 1, 2]
    assert regions.labels[0, :3].tolist() == [7, 1, 3]
    assert regions.boxes[0, 0].tolist() == [0, 0, 1, 1]
    assert_close(regions.features[0, :3, :2], tensor([[0.6, 0.8], [3, 5], [0.5, 0.5]]))
