"""A transducer's predictor and joiner."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig, attention_weights
from asrlab.blocks.dropout import Dropout
from asrlab.models.decoder import Decoder
from asrlab.models.heads import TransducerConfig
from asrlab.stages import Frames

_MOST_LABELS = 512  # that a Transformer predictor looks back at, so that a stream's cache is bounded


class RecurrentPredictor(nn.Module):
    def __init__(self, config: TransducerConfig, classes: int, dropout: float) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(classes, config.embedding), Dropout(dropout)
        self.lstm = nn.LSTM(config.embedding, config.width, config.layers, batch_first=True)
        self.output = nn.Linear(config.width, config.joiner)

    def matrices(self) -> list[Tensor]:
        return list(self.lstm.parameters())

    def forward(
        self, labels: Tensor, state: tuple[Tensor, ...] | None = None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Labels [N, U] to [N, U, joiner], with the LSTM's state after them."""
        hidden, after = self.lstm(self.dropout(self.embedding(labels)), state)
        return self.output(self.dropout(hidden)), after


def make_predictor(
    config: TransducerConfig, encoder: EncoderConfig, classes: int
) -> RecurrentPredictor | Decoder:
    """A network from labels to vectors of the joiner's width."""
    if config.predictor == "lstm":
        return RecurrentPredictor(config, classes, encoder.dropout)
    sizes = encoder.for_labels(config.layers, width=config.width)
    embedding = nn.Sequential(nn.Embedding(classes, config.embedding))
    if config.embedding != config.width:
        embedding.append(nn.Linear(config.embedding, config.width))
    return Decoder(
        sizes, embedding, config.joiner, None, _MOST_LABELS if config.left is None else config.left
    )


class Transducer(nn.Module):
    """logits(t, u) = output(activation(frame t + prediction u)), each projected to the joiner's width."""

    def __init__(self, config: TransducerConfig, encoder: EncoderConfig, classes: int) -> None:
        super().__init__()
        self.config, self.predictor = config, make_predictor(config, encoder, classes)
        self.project = nn.Linear(encoder.width, config.joiner)
        self.keys = nn.Linear(config.joiner, config.joiner, bias=False) if config.block > 1 else None
        self.output = nn.Linear(config.joiner, classes)

    def predict(self, labels: Tensor) -> Tensor:
        """The start symbol and the labels, [B, U + 1], to [B, U + 1, joiner]."""
        return self.predictor(labels)[0]

    def join(self, frames: Tensor, predicted: Tensor) -> Tensor:
        """Projected frames and predictions, both [..., joiner], to logits [..., V]."""
        return self.output((torch.tanh if self.config.activation == "tanh" else F.relu)(frames + predicted))

    def attend(self, blocks: Tensor, real: Tensor, predicted: Tensor) -> Tensor:
        """[..., U, joiner]: what each prediction reads in [..., W, joiner], where `real` [..., W]."""
        assert self.keys is not None
        return attention_weights(predicted, self.keys(blocks), real[..., None, :]) @ blocks

    def logits(self, encoded: Frames, labels: Tensor) -> Frames:
        """The whole lattice [B, T, U + 1, V], with a row for each block of frames."""
        frames = self.project(encoded.values)
        predicted = self.predict(labels)[:, None]
        size = self.config.block
        if size == 1:
            return Frames(self.join(frames[:, :, None], predicted), encoded.lengths)
        frames = F.pad(frames, (0, 0, 0, -frames.shape[1] % size))
        real = torch.arange(frames.shape[1], device=frames.device) < encoded.lengths[:, None]
        read = self.attend(frames.unflatten(1, (-1, size)), real.unflatten(1, (-1, size)), predicted)
        return Frames(self.join(read, predicted), -(-encoded.lengths // size))
