"""GCN-LSTM's two-layer attention decoder (Yao et al. 2018, section 3.4).

    h1 = LSTM1([h2, word, mean(v')])
    a_i = w_a . tanh(W_f v_i' + W_h h1),   attended = sum_i softmax(a)_i v_i'
    h2 = LSTM2([attended, h1])
    P(next word) = softmax(E h2 + b)

Departures: the output layer is the word embedding E, which halves the weights for rare words to
learn; and the caller may add a whole-picture term to mean(v').

Regions come as G views, each with an attention of its own. G is 1 but for fusion after attention.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.captioning.decoding import Memory
from scenewise_models.captioning.vocabulary import START

PADDING = -1
"""Fills a row of target words after its end token."""


class State(NamedTuple):
    h1: Tensor
    c1: Tensor
    h2: Tensor
    c2: Tensor


class Decoder(nn.Module):
    def __init__(
        self, words: int, width: int, region_width: int, views: int = 1, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.width, self.views, attention = width, views, width // 2
        self.embedding = nn.Embedding(words, width)
        self.word_bias = nn.Parameter(torch.zeros(words))
        self.lstm1 = nn.LSTMCell(2 * width + views * region_width, width)
        self.lstm2 = nn.LSTMCell(views * region_width + width, width)
        self.key = nn.Parameter(torch.randn(views, region_width, attention) / region_width**0.5)
        self.query = nn.Linear(width, views * attention)
        self.attention = nn.Parameter(torch.randn(views, 1, attention) / attention**0.5)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.embedding.weight, std=0.1)

    @torch.no_grad()
    def add_words(self, count: int, like: int) -> None:
        """Appends words, which start as rare variants of the word `like`."""
        table, bias = self.embedding.weight, self.word_bias
        self.embedding = nn.Embedding.from_pretrained(
            torch.cat([table, table[like].expand(count, -1)]), False
        )
        self.word_bias = nn.Parameter(torch.cat([bias, (bias[like] - 5).expand(count)]))

    def remember(self, values: Tensor, present: Tensor) -> Memory:
        """`values` is [B, G, R, region width], and `present` [B, R] marks the real regions."""
        weights = present[:, None].to(values.dtype)
        mean = (values * weights[..., None]).sum(2) / weights.sum(2, keepdim=True)
        return Memory(values, values @ self.key, (weights - 1) * 1e4, mean.flatten(1))

    def start(self, memory: Memory) -> State:
        return State(*memory.summary.new_zeros(4, memory.summary.shape[0], self.width))

    def embed(self, words: Tensor) -> Tensor:
        # The table is small because it is also the output layer; the LSTM wants larger inputs.
        return self.dropout(5 * self.embedding(words))

    def advance(self, memory: Memory, state: State, embedded: Tensor) -> tuple[State, Tensor]:
        """Takes one step, and returns the new state and the attention [B, G, R]."""
        h1, c1 = self.lstm1(torch.cat([state.h2, embedded, memory.summary], -1), (state.h1, state.c1))
        query = self.query(h1).unflatten(1, (self.views, 1, -1))
        attention = ((torch.tanh(memory.keys + query) * self.attention).sum(-1) + memory.padding).softmax(-1)
        attended = (attention[:, :, None] @ memory.values).flatten(1)
        h2, c2 = self.lstm2(torch.cat([attended, h1], -1), (state.h2, state.c2))
        return State(h1, c1, h2, c2), attention

    def logits(self, h2: Tensor) -> Tensor:
        return F.linear(self.dropout(h2), self.embedding.weight, self.word_bias)

    def forward(self, memory: Memory, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Feeds the targets [B, T], and returns logits [n, words] for the n real words, and those words.

        Sentences run longest first, so that each leaves the batch when it ends.
        """
        order = (targets != PADDING).sum(1).argsort(descending=True)
        memory, targets = memory.rows(order), targets[order].T
        real = targets != PADDING
        counts = [count for count in real.sum(1).tolist() if count]
        state, outputs = self.start(memory), []
        for embedded in self.embed(F.pad(targets[:-1], (0, 0, 1, 0), value=START)[real]).split(counts):
            if len(embedded) < len(state.h1):
                memory, state = (
                    memory.rows(slice(len(embedded))),
                    State(*(one[: len(embedded)] for one in state)),
                )
            state, _ = self.advance(memory, state, embedded)
            outputs.append(state.h2)
        return self.logits(torch.cat(outputs)), targets[real]

    def loss(self, memory: Memory, targets: Tensor) -> Tensor:
        return F.cross_entropy(*self(memory, targets))
