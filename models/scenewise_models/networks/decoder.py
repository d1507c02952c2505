"""GCN-LSTM's two-layer attention decoder (Yao et al. 2018, section 3.4).

    h1 = LSTM1([h2, word, mean(v')])
    a_i = w_a . tanh(W_f v_i' + W_h h1),   attended = sum_i softmax(a)_i v_i'
    h2 = LSTM2([attended, h1])
    P(next word) = softmax(E h2 + b)

Departures: the output layer is the word embedding E, which halves the weights for rare words to
learn; and the caller may add a whole-picture term to mean(v').

The last K nodes are names, which the decoder can copy. The softmax then also covers a pointer at each
name's singular and plural, with the logit (W_p h2) . v_k', and a copied name's node is the next input.

Regions come as G views, each with an attention of its own. G is 1 but for fusion after attention.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.captioning.decoding import Memory
from scenewise_models.captioning.vocabulary import START
from scenewise_models.networks.boxes import take

PADDING = -1
"""Fills a row of target words after its end token."""
INPUT_SCALE = 5
"""The word table is small because it is also the output layer, and the LSTM wants larger inputs."""


class State(NamedTuple):
    h1: Tensor
    c1: Tensor
    h2: Tensor
    c2: Tensor


class Decoder(nn.Module):
    def __init__(
        self, words: int, width: int, region_width: int, views: int = 1, dropout: float = 0.1, names: int = 0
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
        self.names = names
        if names:
            self.pointer = nn.Linear(width, 2 * region_width)
            self.copied = nn.Linear(region_width, 2 * width)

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

    def embed(self, memory: Memory, tokens: Tensor) -> Tensor:
        """Returns the inputs [B, T, width] for tokens [B, T]. Pointers are numbered after the words."""
        words = self.embedding.num_embeddings
        embedded = INPUT_SCALE * self.embedding(tokens.clamp(0, words - 1))
        if self.names:
            copies = self.copied(self.name_nodes(memory)).reshape(tokens.shape[0], 2 * self.names, self.width)
            embedded = torch.where(
                tokens[..., None] < words, embedded, take(copies, (tokens - words).clamp(min=0))
            )
        return self.dropout(embedded)

    def attend(self, values: Tensor, keys: Tensor, padding: Tensor, h1: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the attended vector and the attention. The leading axes broadcast against those of `h1`."""
        query = self.query(h1)
        query = query.reshape(*query.shape[:-1], self.views, 1, -1)
        attention = ((torch.tanh(keys + query) * self.attention).sum(-1) + padding).softmax(-1)
        attended = attention.unsqueeze(-2) @ values
        return attended.reshape(*attended.shape[:-3], -1), attention

    def advance(self, memory: Memory, state: State, embedded: Tensor) -> tuple[State, Tensor]:
        """Takes one step, and returns the new state and the attention [B, G, R]."""
        h1, c1 = self.lstm1(torch.cat([state.h2, embedded, memory.summary], -1), (state.h1, state.c1))
        attended, attention = self.attend(memory.values, memory.keys, memory.padding, h1)
        h2, c2 = self.lstm2(torch.cat([attended, h1], -1), (state.h2, state.c2))
        return State(h1, c1, h2, c2), attention

    def logits(self, memory: Memory, h2: Tensor, real: Tensor | None = None) -> Tensor:
        """Scores the words and pointers after the states h2 [B, T, width], or those that `real` marks."""
        h2 = self.dropout(h2)
        words = F.linear(h2 if real is None else h2[real], self.embedding.weight, self.word_bias)
        if not self.names:
            return words
        queries = self.pointer(h2).reshape(h2.shape[0], 2 * h2.shape[1], -1) / self.width**0.5
        pointers = queries @ self.name_nodes(memory).transpose(1, 2) + memory.padding[..., -self.names :]
        pointers = (
            pointers.reshape(h2.shape[0], h2.shape[1], 2, self.names)
            .transpose(2, 3)
            .flatten(2)
            .to(words.dtype)
        )
        return torch.cat([words, pointers if real is None else pointers[real]], -1)

    def step(self, memory: Memory, state: State, tokens: Tensor) -> tuple[Tensor, State, Tensor]:
        """Feeds one token a row, and returns the next token's logits, the new state and the attention."""
        state, attention = self.advance(memory, state, self.embed(memory, tokens[:, None])[:, 0])
        return self.logits(memory, state.h2[:, None])[:, 0], state, attention

    def forward(self, memory: Memory, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Feeds the targets [B, T], and returns logits for the n real tokens, and those tokens [n].

        Sentences run longest first, so that each leaves the batch when it ends.
        """
        lengths, order = (targets != PADDING).sum(1).sort(descending=True)
        memory, targets = memory.rows(order), targets[order, : int(lengths[0])]
        real, active, state, outputs = targets != PADDING, memory, self.start(memory), []
        inputs = self.embed(memory, F.pad(targets[:, :-1], (1, 0), value=START))
        for embedded, count in zip(inputs.unbind(1), real.sum(0).tolist(), strict=True):
            if count < len(state.h1):
                active, state = active.rows(slice(count)), State(*(one[:count] for one in state))
            state, _ = self.advance(active, state, embedded[:count])
            outputs.append(state.h2)
        return self.logits(memory, nn.utils.rnn.pad_sequence(outputs), real), targets[real]

    def loss(self, memory: Memory, targets: Tensor) -> Tensor:
        return F.cross_entropy(*self(memory, targets))

    def name_nodes(self, memory: Memory) -> Tensor:
        return memory.values[:, :, -self.names :].mean(1)
