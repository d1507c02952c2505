"""The step that the beam search runs on the device, against the decoders as they are trained."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from scenewise_models.captioning.beam import Beams, first_beams
from scenewise_models.captioning.decoding import DECODER_WIDTH, Decoders, Decoding
from scenewise_models.captioning.vocabulary import START
from scenewise_models.networks.beam_step import start_function, step_function
from scenewise_models.networks.decoder import Decoder
from scenewise_models.runtime.torch_runtime import torch_graph

WORDS, ALPHA, MAN, PERSON = 9, 0.7, 4, 5


@torch.no_grad()
@pytest.mark.parametrize(("names", "views"), [(2, 1), (0, 1), (2, 2)])
def test_a_step_scores_the_mix_of_both_decoders_probabilities_times_the_trust(names, views):
    torch.manual_seed(0)
    decoders = [Decoder(WORDS, DECODER_WIDTH, 24, views, names=names).eval() for _ in range(2)]
    present = torch.tensor([[1, 1, 0, 1, 1], [1, 1, 1, 1, 0]]).bool()
    memories = [one.remember(torch.randn(2, views, 5, 24), present) for one in decoders]
    size = WORDS + 2 * names
    trust = torch.rand(2, size).numpy()
    graphs = (torch_graph(one(decoders), torch.device("cpu")) for one in (start_function, step_function))
    decoding = Decoders(*graphs, WORDS)
    step = Decoding(decoding, memories, [ALPHA, 1 - ALPHA], trust, {MAN: PERSON})

    def expected(picture, said):
        fused = 0
        for share, decoder, whole in zip([ALPHA, 1 - ALPHA], decoders, memories, strict=True):
            memory = whole.rows([picture])
            state = decoder.start(memory)
            for token in (START, *said):
                logits, state, _ = decoder.step(memory, state, torch.tensor([token]))
            fused += share * logits.softmax(1)[0].numpy()
        fused[PERSON] += fused[MAN]
        return fused * trust[picture] / (fused @ trust[picture])

    allowed = np.float32(np.arange(size) != 3)
    state = step(None, first_beams(2), allowed, 1).state
    fed, weights = np.array([[3, size - 1], [WORDS - 1, size - 3]]), np.float32([[[1], [0.5]], [[1], [0.9]]])
    best, places, _ = step(state, Beams(np.array([[0, 0], [1, 1]]), fed, weights), allowed, 2 * size)
    for picture in range(2):
        scores = np.stack([expected(picture, [token]) for token in fed[picture]]) * weights[picture] * allowed
        assert_allclose(best[picture], np.sort(scores.ravel())[::-1], atol=1e-5)
        assert_allclose(best[picture], scores.ravel()[places[picture]], atol=1e-5)

    alone = Decoding(
        decoding, [one.rows([1]) for one in memories], [ALPHA, 1 - ALPHA], trust[1:], {MAN: PERSON}
    )
    probabilities, attention = alone.follow([size - 1, PERSON])
    assert_allclose(probabilities, [expected(1, [])[-1], expected(1, [size - 1])[PERSON]], atol=1e-5)
    assert_allclose(attention[:, :4].sum(1), 1, atol=1e-5)
