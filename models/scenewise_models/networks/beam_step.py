"""One step of the beam search for every branch at once, so that only the best few tokens leave the device.

    P(token) = alpha P_semantic(token) + (1 - alpha) P_spatial(token)      (Yao et al. 2018, section 3.4)
    score    = P(the caption so far) trust(token) P(token) / sum over tokens of trust P

Late fusion mixes probabilities, and both branches are fed the token that the mix chose. Each branch's P is
that of `Decoder.step`, rearranged: what depends only on the picture is computed once, as a Context, which
the picture's W captions share.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain, starmap

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.decoding import Context, Memory, StepInputs, context_names, for_branches
from scenewise_models.networks.decoder import INPUT_SCALE, Decoder, State
from scenewise_models.runtime.graphs import TorchFunction


def start_function(decoders: Sequence[Decoder]) -> TorchFunction:
    """Maps each branch's Memory to its Context. The trust passes through, which puts it on the device."""

    def start(trust: Tensor, *fields: Tensor) -> Sequence[Tensor]:
        memories = starmap(Memory, _shared_out(fields, len(decoders)))
        return trust[:, None], *chain.from_iterable(map(_context, decoders, memories))

    inputs = ["picture_trust", *for_branches(Memory._fields, len(decoders))]
    return TorchFunction(start, inputs, ["trust", *context_names(len(decoders), bool(decoders[0].names))])


def step_function(decoders: Sequence[Decoder]) -> TorchFunction:
    """Maps StepInputs, and each branch's share and Context, to a `beam.Scored` and each one's attention."""
    branches, fields, width = len(decoders), len(StepInputs._fields), decoders[0].width
    parts = branches * len(State._fields)

    def step(*inputs: Tensor) -> Sequence[Tensor]:
        given, shares = StepInputs(*inputs[:fields]), inputs[fields : fields + branches]
        contexts = starmap(Context, _shared_out(inputs[fields + branches :], branches))
        states = starmap(State, _shared_out(given.state[given.parents].split([width] * parts, 2), branches))
        words = torch.minimum(given.fed, given.last_word)
        pointers = torch.arange(1, 2 * decoders[0].names + 1, device=words.device)
        copied = ((given.fed - words)[..., None] == pointers).float()
        advanced = map(partial(_advance, words, copied), decoders, contexts, states)
        logits, after, attention = zip(*advanced, strict=True)
        first, *others = (share * one.float().softmax(2) for share, one in zip(shares, logits, strict=True))
        best = _best(sum(others, first), given)
        return *best, torch.cat(list(chain.from_iterable(after)), 2).reshape(-1, parts * width), *attention

    inputs = [
        *StepInputs._fields,
        *for_branches(["share"], branches),
        *context_names(branches, bool(decoders[0].names)),
    ]
    outputs = ["best", "places", "next_state", *for_branches(["attention"], branches)]
    return TorchFunction(step, inputs, outputs)


def _shared_out(tensors: Sequence[Tensor], branches: int) -> list[Sequence[Tensor]]:
    each = len(tensors) // branches
    return [tensors[start : start + each] for start in range(0, len(tensors), each)]


def _context(decoder: Decoder, memory: Memory) -> list[Tensor]:
    """Returns the fields of Context that the decoder needs."""
    lstm, width = decoder.lstm1, decoder.width
    gates = F.linear(memory.summary, lstm.weight_ih[:, 2 * width :], lstm.bias_ih + lstm.bias_hh)
    context = [one[:, None] for one in (memory.values, memory.keys, memory.padding, gates)]
    if not decoder.names:
        return context
    nodes, pointers = decoder.name_nodes(memory), 2 * decoder.names
    copies = decoder.copied(nodes).reshape(-1, pointers, width) - INPUT_SCALE * decoder.embedding.weight[-1]
    # (W_p h + b) . v = h . (v W_p) + b . v, for the singular and for the plural.
    nodes = nodes / width**0.5
    keys = nodes @ decoder.pointer.weight.reshape(2, -1, width).transpose(0, 1).reshape(-1, 2 * width)
    bias = nodes @ decoder.pointer.bias.reshape(2, -1).T + memory.padding[:, 0, -decoder.names :, None]
    return [
        *context,
        copies,
        keys.reshape(-1, pointers, width).transpose(1, 2),
        bias.reshape(-1, 1, pointers),
    ]


def _advance(
    words: Tensor, copied: Tensor, decoder: Decoder, context: Context, state: State
) -> tuple[Tensor, State, Tensor]:
    """A pointer is fed as the last word, with a 1 in `copied` [B, W, pointers]."""
    first, second, embedded = decoder.lstm1, decoder.lstm2, INPUT_SCALE * decoder.embedding(words)
    if decoder.names:
        embedded = embedded + copied @ context.copies
    weight = torch.cat([first.weight_ih[:, : 2 * decoder.width], first.weight_hh], 1)
    h1, c1 = _lstm(F.linear(torch.cat([state.h2, embedded, state.h1], 2), weight) + context.gates, state.c1)
    attended, attention = decoder.attend(context.values, context.keys, context.padding, h1)
    weight, bias = torch.cat([second.weight_ih, second.weight_hh], 1), second.bias_ih + second.bias_hh
    h2, c2 = _lstm(F.linear(torch.cat([attended, h1, state.h2], 2), weight, bias), state.c2)
    logits = F.linear(h2, decoder.embedding.weight, decoder.word_bias)
    if decoder.names:
        logits = torch.cat([logits, h2 @ context.pointer_keys + context.pointer_bias], 2)
    return logits, State(h1, c1, h2, c2), attention


def _lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Finishes what `nn.LSTMCell` does, from the sum of its products."""
    enter, keep, candidate, leave = gates.split([int(gates.shape[2]) // 4] * 4, 2)
    cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * cell.tanh(), cell


def _best(fused: Tensor, given: StepInputs) -> tuple[Tensor, Tensor]:
    moved = fused.index_select(2, given.sources)
    trusted = fused.scatter_add(2, given.targets.expand_as(moved), moved) * given.trust
    scores = trusted * (given.weights / trusted.sum(2, keepdim=True)) * given.allowed
    return scores.reshape(scores.shape[0], -1).topk(given.wanted)
