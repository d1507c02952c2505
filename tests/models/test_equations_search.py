"""VSRN's equations, on cases small enough to work by hand."""

from math import atanh

import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close

from scenewise_models.networks.affinity_gcn import AffinityGcn
from scenewise_models.networks.hubness import Hubness
from scenewise_models.networks.vsrn import PictureEncoder, TextEncoder, hardest_negative_loss
from scenewise_models.scene.regions import Regions

SIMILARITY = tensor([[0.9, 0.8, 0.1], [0.3, 0.6, 0.5], [0.2, 0.7, 0.95]])


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def random_regions(scores):
    count = len(scores)
    corners = torch.rand(1, count, 2) / 2
    boxes = torch.cat([corners, corners + 0.4], -1)
    return Regions(torch.randn(1, count, 768), boxes, tensor([scores]), torch.arange(count)[None])


def test_affinity_gcn_divides_by_the_real_regions_and_adds_its_input():
    gcn = AffinityGcn(2)
    gcn.w_a.weight.copy_(torch.eye(2))
    gcn.w_b.weight.copy_(tensor([[1, 1], [0, 1]]))
    gcn.w_g.weight.copy_(2 * torch.eye(2))
    gcn.w_r.weight.copy_(tensor([[1, 0], [0, -1]]))
    # R = [[1, 3], [1, 7]] / 2 and V W_g = [[2, 0], [2, 4]], so R V W_g = [[4, 6], [8, 14]].
    reasoned = gcn(tensor([[[1.0, 0], [1, 2], [9, 9]]]), tensor([[True, True, False]]))
    assert reasoned[0, :2].tolist() == [[5, -6], [9, -12]]


def test_a_new_affinity_gcn_is_the_identity():
    v = torch.randn(2, 3, 8)
    assert_close(AffinityGcn(8)(v, torch.ones(2, 3, dtype=torch.bool)), v)


def test_text_grus_read_both_ways_and_stop_at_the_last_real_token():
    encoder = TextEncoder().eval()
    for weight in encoder.parameters():
        weight.zero_()
    encoder.embed.weight[0, 0] = 1
    width = encoder.forwards.hidden_size
    for gru in (encoder.forwards, encoder.backwards):
        gru.weight_ih_l0[2 * width, 0] = 1  # So unit 0 is h' = h / 2 + tanh(x) / 2.
    seen = []
    encoder.residual.reasoned.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))

    embeddings = torch.zeros(2, 3, 768)
    embeddings[:, :, 0] = tensor([atanh(0.8), atanh(0.2), 5])
    encoder(embeddings, tensor([2, 1]), torch.ones(2, 768))
    # Forwards 0.4 then 0.3, backwards 0.1 then 0.45; the one-token text stops at 0.4 both ways.
    assert_close(seen[0][:, [0, width]], tensor([[0.3, 0.45], [0.4, 0.4]]))


def test_the_picture_gru_ignores_padding_but_not_order():
    encoder = PictureEncoder(classes=5).eval()
    for layer in (encoder.residual.reasoned, *(gcn.w_r for gcn in encoder.gcns)):
        nn.init.normal_(layer.weight, std=0.1)
    regions, pooled = random_regions([1, 0.9, 0.5, 0, 0]), torch.randn(1, 768)

    def vector(order):
        return encoder(Regions(*(field[:, order] for field in regions)), pooled)[0]

    assert_close(vector([0, 1, 2, 3, 4]), vector([0, 1, 2]))
    assert (vector([0, 2, 1]) - vector([0, 1, 2])).norm() > 0.01


def test_new_encoders_give_the_backbones_unit_vector():
    pooled, expected = torch.zeros(1, 768), torch.zeros(1, 768)
    pooled[0, :2], expected[0, :2] = tensor([3, 4]), tensor([0.6, 0.8])
    assert_close(PictureEncoder(classes=5).eval()(random_regions([1, 0.5]), pooled)[0], expected)
    assert_close(TextEncoder().eval()(torch.randn(1, 4, 768), tensor([4]), pooled), expected)


def test_triplet_loss_takes_the_hardest_negative_in_both_directions():
    # Hardest texts cost 0.1, 0.1 and 0; hardest pictures 0, 0.4 and 0.
    assert hardest_negative_loss(SIMILARITY, torch.eye(3, dtype=torch.bool)) == pytest.approx(0.6 / 3)


def test_another_caption_of_the_same_picture_is_no_negative():
    picture = tensor([0, 0, 1])
    # Only the second pair costs: 0.2 - 0.6 + 0.5 and 0.2 - 0.6 + 0.7.
    assert hardest_negative_loss(SIMILARITY, picture[:, None] == picture) == pytest.approx(0.4 / 3)


def test_hubness_moves_a_picture_near_the_bank_away_from_all_texts():
    hubness, axes = Hubness(captions=3, components=768, neighbours=2), torch.eye(768)
    hubness.components.weight.copy_(axes)
    hubness.bank.weight.copy_(axes[[0, 3, 4]])
    hubness.direction.copy_(1.5 * axes[2])
    # The two largest cosines with the bank are 1 and 0 for the first picture, and both 0 for the second.
    assert_close(hubness(axes[:2])[:, :3], tensor([[0.8, 0, -0.6], [0, 1, 0]]))


def test_hubness_barely_raises_a_picture_that_is_far_from_the_whole_bank():
    hubness, axes = Hubness(captions=2, components=768, neighbours=2), torch.eye(768)
    hubness.bank.weight.zero_()
    hubness.mean.fill_(0.2)
    hubness.direction.copy_(axes[2])
    assert_close(hubness(axes[:1])[0, 2], tensor(0.01))
