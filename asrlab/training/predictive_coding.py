"""Learning with no transcripts: hidden speech from its neighbours, and text from its past (after Li 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor, nn

from asrlab.audio import BANDS, HOP
from asrlab.blocks import Encoder
from asrlab.masks import Context
from asrlab.models.decoder import after_start
from asrlab.stages import Frames
from asrlab.training.batches import Batch
from asrlab.training.decoder_terms import smoothed_cross_entropy
from asrlab.training.regularisers import overwrite
from asrlab.training.terms import Encoded

_SPAN = 12  # frames of 10 ms; a single one could be interpolated
_SHARE = 0.2
_LONGEST = 300  # labels; a longer sentence is learned in parts


def hide_spans(batch: Batch) -> Batch:
    """A transform, the last, that overwrites a fifth of the audio in spans and keeps what was there."""
    size, count, _ = batch.features.shape
    frames = torch.arange(count, device=batch.lengths.device)
    spans = (frames + torch.randint(_SPAN, (size, 1), device=frames.device)) // _SPAN
    chosen = torch.rand(size, count // _SPAN + 2, device=frames.device) < _SHARE
    hidden = chosen.gather(1, spans) & (frames < batch.lengths[:, None])
    return replace(overwrite(batch, hidden), hidden=hidden, unhidden=batch.features)


class SpeechCoding(nn.Module):
    """A term: the absolute error in the standardised features that `hide_spans` hid, for each frame."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.ratio = encoder.stride // HOP  # each frame predicts all the features that it stands for
        # It is not part of the model. From zero, a new one sends no noise into a trained encoder.
        self.weight = nn.Parameter(torch.zeros(self.ratio * BANDS, encoder.width))

    def forward(self, encoded: Encoded) -> Tensor:
        batch = encoded.batch
        assert batch.hidden is not None and batch.unhidden is not None
        wanted, _ = encoded.model.encoder.standardise(Frames(batch.unhidden, batch.lengths), Context())
        predicted = (encoded.frames.values @ self.weight.T).unflatten(2, (self.ratio, BANDS)).flatten(1, 2)
        count = min(predicted.shape[1], batch.hidden.shape[1])
        errors = (predicted[:, :count] - wanted.values[:, :count]).abs().mean(2)
        scored = batch.hidden[:, :count] & encoded.real.repeat_interleave(self.ratio, 1)[:, :count]
        return errors.where(scored, 0).sum(1) / (self.ratio * _SHARE)


class TextCoding:
    """A term: the decoder's cross-entropy, with no frames to read, on a random sentence for each row."""

    def __init__(self, sentences: Sequence[list[int]], device: torch.device) -> None:
        lengths = [min(_LONGEST, len(one) - n) for one in sentences for n in range(0, len(one), _LONGEST)]
        self.width, self.lengths = max(lengths), torch.tensor(lengths, device=device)
        self.starts = self.lengths.cumsum(0) - self.lengths
        self.labels = torch.tensor([*chain(*sentences), *[0] * self.width], dtype=torch.int32, device=device)

    def __call__(self, encoded: Encoded) -> Tensor:
        assert encoded.model.decoder is not None
        rows = torch.randint(len(self.lengths), encoded.frames.lengths.shape, device=self.labels.device)
        targets = self.labels[self.starts[rows, None] + torch.arange(self.width, device=rows.device)].long()
        logits = encoded.model.decoder(after_start(targets)).values
        return smoothed_cross_entropy(logits, targets, self.lengths[rows], 0, neighbours=False)
