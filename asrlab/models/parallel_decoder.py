"""The whole sentence in one pass: Listen Attentively, and Spell Once (LASO, Bai 2020)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig, FeedForward
from asrlab.blocks.cross_attention import CrossAttention
from asrlab.blocks.label_attention import LabelAttention
from asrlab.blocks.positions import sinusoids
from asrlab.models.decoder import AnyDecoder, Decoded, Memory
from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.models.heads import DecoderConfig
from asrlab.search import Hypothesis, Scorer, Scores
from asrlab.search.hypothesis import Array
from asrlab.stages import Frames


class ParallelDecoder(AnyDecoder):
    """Each of L positions asks the frames for its token, and then they all see each other.

    Positions past the sentence hold the end symbol, which is how it learns the length.
    """

    def __init__(self, config: EncoderConfig, reads: DecoderConfig, classes: int) -> None:
        super().__init__(config, reads)
        self.length = reads.length
        self.to_frames = nn.ModuleList(CrossAttention(config) for _ in range(reads.summariser))
        self.to_labels = nn.ModuleList(LabelAttention(config) for _ in range(config.layers))
        self.feed_forward = nn.ModuleList(
            FeedForward(config) for _ in range(reads.summariser + config.layers)
        )
        self.norm, self.output = nn.LayerNorm(config.width), nn.Linear(config.width, classes)

    def keys_values(self, frames: Frames) -> list[Tensor]:
        return [
            layer.remember(frames.values) for layer in self.to_frames if isinstance(layer, CrossAttention)
        ]

    def forward(self, labels: Tensor | None, memory: Memory) -> Decoded:
        """Logits [B, L, V]. It takes no notice of the labels."""
        weight, visible = self.output.weight, memory.visible[:, :1]
        positions = sinusoids(torch.arange(1, self.length + 1, device=weight.device), self.config.width)
        values, everything = positions.to(weight.dtype).expand(len(visible), -1, -1), visible.new_ones(1)
        found = Decoded(values, [], [], [], [])
        for n, feed_forward in enumerate(self.feed_forward):
            if n < len(self.to_frames):
                values, weights, _ = self.to_frames[n](values, memory.layers[n], visible)
                found.cross_weights.append(weights)
            else:
                values, _, weights = self.to_labels[n - len(self.to_frames)](values, everything, None)
                found.self_weights.append(weights)
            values = feed_forward.transform(values)  # type: ignore[operator]
        return found._replace(values=self.output(self.norm(values)))


class ParallelScorer(DecoderScorer):
    """The network runs once, and a search only looks its table up. A beam of 1 takes each position's best."""

    def hear(self, frames: Frames) -> None:
        super().hear(frames)
        self._found: tuple[Array, Tensor] | None = None

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        table, weights = self._table()
        places = [min(len(one.tokens), table.shape[1] - 1) for one in hypotheses]
        values = table[[one.row for one in hypotheses], places]
        return Scores(values, [None] * len(hypotheses), needs=weights.shape[4])

    def totals(self, hypotheses: Sequence[Hypothesis]) -> Array:
        return Scorer.totals(self, hypotheses)

    def attention(self, hypotheses: Sequence[Hypothesis]) -> list[Tensor]:
        weights = self._table()[1]
        if (longest := max(len(one.tokens) for one in hypotheses)) >= weights.shape[3]:
            raise ValueError(f"this decoder writes at most {weights.shape[3] - 1} tokens, not {longest}")
        return [weights[one.row, :, :, : len(one.tokens) + 1, : self.lengths[one.row]] for one in hypotheses]

    def _table(self) -> tuple[Array, Tensor]:
        """Log-probabilities [B, L, V], and attention [B, layers, H, L, T]."""
        if self._found is None:
            decoded = self.decoder(None, Memory(self.layers, self.heard.real[:, None]))
            table = decoded.values.log_softmax(-1).cpu().numpy()
            table[:, -1, 1:] = -np.inf  # the last position can only end the sentence
            self._found = table, torch.stack(decoded.cross_weights, dim=1)
        return self._found
