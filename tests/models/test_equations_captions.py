"""GCN-LSTM's equations, on cases worked by hand or written out again in NumPy."""

from math import atanh, log

import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from scenewise_models.captioning.nodes import NameNodes
from scenewise_models.captioning.vocabulary import START
from scenewise_models.networks.decoder import Decoder
from scenewise_models.networks.gated_gcn import GatedGcn
from scenewise_models.networks.name_nodes import with_name_edges
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.scene.regions import Regions
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_gated_gcn_weighs_each_direction_and_label_apart():
    gcn = GatedGcn(width=1, labels=2)
    for direction, transform, bias, gate, gate_bias in [
        (gcn.outgoing, 2, [10, 20], 0, [0, log(3)]),
        (gcn.incoming, 3, [100, 200], log(3), [0, -2 * log(3)]),
        (gcn.own, 1, [-2], 0, [0]),
    ]:
        direction.transform.weight.fill_(transform)
        direction.bias.copy_(tensor(bias)[:, None])
        direction.gate.weight.fill_(gate)
        direction.gate_bias.copy_(tensor(gate_bias))
    edges = torch.zeros(1, 4, 4, dtype=torch.int64)
    edges[0, 0, 1], edges[0, 2, 1] = 1, 2

    # sigmoid(0) = 0.5 and sigmoid(log 3) = 0.75. The last term of each is the region's own.
    expected = [
        0.5 * (2 * 2 + 10) + 0.5 * (1 - 2),
        0.75 * (3 * 1 + 100) + 0.75 * (3 * 3 + 200) + 0.5 * (2 - 2),
        0.75 * (2 * 2 + 20) + 0.5 * (3 - 2),
        max(0, 0.5 * (-4 - 2)),
    ]
    assert_close(gcn(tensor([[[1.0], [2], [3], [-4]]]), edges).flatten(), tensor(expected))


def test_attention_is_a_softmax_over_the_real_regions():
    decoder = Decoder(words=3, width=2, region_width=1).eval()
    for weight in decoder.parameters():
        weight.zero_()
    decoder.key.fill_(1)
    decoder.attention.fill_(2 * log(3))
    memory = decoder.remember(tensor([[[[0.0], [atanh(0.5)], [9]]]]), tensor([[True, True, False]]))

    _, attention = decoder.advance(memory, decoder.start(memory), torch.zeros(1, 2))
    assert_close(attention.flatten(), tensor([0.25, 0.75, 0]))  # Scores 0 and log 3.
    assert memory.summary.item() == pytest.approx(atanh(0.5) / 2)


def test_the_decoder_follows_the_papers_equations_from_word_to_word():
    decoder = Decoder(words=6, width=4, region_width=3).eval()
    for weight in decoder.parameters():
        weight.normal_(std=0.7)
    w = {name: value.numpy() for name, value in decoder.state_dict().items()}
    v, sentence = torch.randn(5, 3), [4, 3, 0]
    memory = decoder.remember(v[None, None], tensor([[True, True, True, True, False]]))
    regions = v[:4].numpy()

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def lstm(name, inputs, h, c):
        gates = w[f"{name}.weight_ih"] @ np.concatenate(inputs) + w[f"{name}.weight_hh"] @ h
        i, f, g, o = np.split(gates + w[f"{name}.bias_ih"] + w[f"{name}.bias_hh"], 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c

    h1 = c1 = h2 = c2 = np.zeros(4)
    expected = []
    for word in [START, *sentence[:-1]]:
        h1, c1 = lstm("lstm1", [h2, 5 * w["embedding.weight"][word], regions.mean(0)], h1, c1)
        query = w["query.weight"] @ h1 + w["query.bias"]
        weights = np.exp([w["attention"].ravel() @ np.tanh(v_i @ w["key"][0] + query) for v_i in regions])
        h2, c2 = lstm("lstm2", [weights @ regions / weights.sum(), h1], h2, c2)
        expected.append(w["embedding.weight"] @ h2 + w["word_bias"])
    np.testing.assert_allclose(decoder(memory, tensor([sentence]))[0], expected, atol=1e-5)


def test_a_pointer_scores_its_names_node_and_feeds_it_back():
    decoder, v = Decoder(words=6, width=4, region_width=3, names=2).eval(), torch.randn(5, 3)
    memory = decoder.remember(v[None, None], tensor([[True, True, False, True, False]]))
    logits, state, _ = decoder.step(memory, decoder.start(memory), tensor([START]))

    assert_close(logits[0, 6:8], decoder.pointer(state.h2).view(2, 3) @ v[3] / 2)
    assert logits.softmax(-1)[0, 8:].sum() == 0  # The second name is padding.
    assert_close(decoder.embed(memory, tensor([[6, 7]]))[0], decoder.copied(v[3]).view(2, 4))
    after_copying = decoder.step(memory, state, tensor([7]))[0]
    assert_close(decoder(memory, tensor([[7, 0]]))[0], torch.cat([logits, after_copying]))


def test_a_name_is_linked_to_the_whole_picture_and_to_the_regions_of_its_class():
    regions = Regions(None, None, tensor([[1, 0.9, 0.8, 0]]), tensor([[80, 16, 0, 16]]))
    names = NameNodes(None, tensor([[[0.9], [0.5], [0]]]), tensor([[16, -1, 16]]))
    edges = with_name_edges(torch.ones(1, 4, 4, dtype=torch.int64), regions, names, label=12)[0]
    assert (edges == 12).nonzero().tolist() == [[4, 0], [4, 1], [5, 0]]
    assert edges[:4, :4].all() and not edges[:, 4:].any()


def test_an_edge_needs_none_below_a_half_and_carries_the_likeliest_predicate():
    probabilities = np.tile([0.0, 1.0, 0.0], (5, 5, 1))
    probabilities[1, 2] = [0.49, 0.2, 0.31]  # "None" is the likeliest class, and still loses.
    probabilities[2, 1] = [0.5, 0.45, 0.05]
    probabilities[2, 3] = probabilities[3, 2] = probabilities[3, 1] = [0.9, 0.1, 0]
    listed = listed_objects(np.array([1, 0.9, 0.6, 0.4, 0.39]), floor=0.4)

    assert listed.tolist() == [False, True, True, True, False]
    edges = semantic_graph(probabilities, listed)
    assert {(i, j): edges[i, j] for i, j in np.argwhere(edges).tolist()} == {(1, 2): 2, (1, 3): 1}


def test_a_pairs_relation_depends_on_its_order_and_on_no_third_region():
    classifier = RelationClassifier(names=3, predicates=4).eval()
    patches, labels = torch.randn(1, 196, 768), tensor([[0, 1, 2]])
    boxes = tensor([[[0.1, 0.1, 0.5, 0.6], [0.3, 0.4, 0.9, 0.9], [0, 0, 0.2, 0.2]]])
    logits = classifier(patches, boxes, labels)

    assert_close(classifier(patches, boxes[:, :2], labels[:, :2]), logits[:, :2, :2])
    assert (logits[0, 0, 1] - logits[0, 1, 0]).abs().max() > 0.01
    classifier.none_shift.fill_(2)
    assert_close((classifier(patches, boxes, labels) - logits)[0, 0, 1], tensor([2.0, 0, 0, 0, 0]))

    before = classifier(patches, boxes, labels).softmax(-1)[0]
    classifier.impossible[0, 3] = 1
    after = classifier(patches, boxes, labels).softmax(-1)[0]
    assert_close(after[0, 1], before[0, 1] + before[0, 1, 4] * tensor([1, 0, 0, 0, -1]))
    assert_close(after[1:], before[1:])
