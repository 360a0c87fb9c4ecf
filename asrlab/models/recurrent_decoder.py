"""The speller of Listen, Attend and Spell (Chan 2015)."""

import math

import torch
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.models.decoder import AnyDecoder, Decoded, Memory, Past
from asrlab.models.heads import DecoderConfig
from asrlab.stages import Frames


class RecurrentDecoder(AnyDecoder):
    """state = LSTM(state, label, context); context = attention(state, frames); logits = MLP(state, context).

    Each step needs the last one's context, so even a known sentence takes a step for each label. Its cache
    is one label long: each layer's hidden state and cell where keys and values would be, then the context.
    """

    left = 1

    def __init__(self, config: EncoderConfig, reads: DecoderConfig, classes: int) -> None:
        super().__init__(config, reads)
        width, self.cache_shape = config.width, (config.layers + 1, 2, 1, config.width)
        self.embedding, self.dropout = nn.Embedding(classes, width), Dropout(config.dropout)
        self.cells = nn.ModuleList(
            nn.LSTMCell(width if n else 2 * width, width) for n in range(config.layers)
        )
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.hidden, self.output = nn.Linear(2 * width, width), nn.Linear(width, classes)

    def keys_values(self, frames: Frames) -> list[Tensor]:
        both = torch.stack([self.key(frames.values).to(frames.values.dtype), frames.values], dim=1)
        return [both.unflatten(-1, (self.config.heads, -1)).transpose(2, 3)]

    def forward(self, labels: Tensor, memory: Memory, past: Past | None = None) -> Decoded:
        embedded, (keys, contents) = self.dropout(self.embedding(labels)), memory.layers[0].unbind(1)
        size, heads, _, depth = keys.shape
        cache = embedded.new_zeros(len(labels), *self.cache_shape)
        if past is not None and past.keys_values.shape[1]:
            cache = past.keys_values[:, 0]
        *states, (context, _) = (layer.unbind(1) for layer in cache[:, :, :, 0].unbind(1))
        keys, hidden_frames = keys.mT / math.sqrt(depth), ~memory.visible[:, None]

        outputs, weights = [], []
        for label in embedded.unbind(1):
            below = torch.cat([label, context], dim=1)
            for n, cell in enumerate(self.cells):
                states[n] = cell(below, states[n])
                below = states[n][0]
            scores = self.query(below).view(size, -1, heads, depth).transpose(1, 2) @ keys
            weights.append(scores.masked_fill(hidden_frames, -1e4).softmax(-1))
            context = (weights[-1] @ contents).transpose(1, 2).reshape(len(labels), -1).to(label.dtype)
            outputs += [below, context]

        joined = torch.stack(outputs, dim=1).view(*labels.shape, -1)
        logits = self.output(self.dropout(self.hidden(joined).tanh()))
        kept = [torch.stack(pair, dim=1)[:, None, :, None] for pair in (*states, (context, context))]
        return Decoded(logits, kept, [], [torch.stack(weights, dim=3).flatten(2, 3)], [])
