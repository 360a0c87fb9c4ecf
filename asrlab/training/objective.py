"""What a recogniser is trained to do: batch transforms, then weighted loss terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from asrlab.audio import spec_augment, vary_channel, warp_bands
from asrlab.models import Recogniser
from asrlab.training.batches import Batch
from asrlab.training.processes import total
from asrlab.training.terms import Encoded

Transform = Callable[[Batch], Batch]
Term = Callable[[Encoded], Tensor]


@dataclass(frozen=True)
class Augmentation:
    """A transform that changes voices and channels, then hides parts; see `asrlab.audio.augment`."""

    warp: float = 0.1
    gain_db: float = 10.0
    rough_share: float = 0.0
    mask_bands: int = 15
    mask_frames: int = 10
    masks_per_second: float = 1.0

    def __call__(self, batch: Batch) -> Batch:
        features = vary_channel(warp_bands(batch.features, self.warp), self.gain_db, self.rough_share)
        features = spec_augment(
            features, batch.lengths, self.mask_bands, self.mask_frames, self.masks_per_second
        )
        return replace(batch, features=features)


def twice(batch: Batch) -> Batch:
    """A transform that repeats the batch, so that augmentation makes two views of each utterance."""
    tensors = {
        name: torch.cat([value, value]) for name, value in vars(batch).items() if isinstance(value, Tensor)
    }
    return replace(batch, context=batch.context, **tensors)


def keep_clean(batch: Batch) -> Batch:
    """A transform before augmentation, so that a teacher hears what is hidden from the student."""
    return replace(batch, clean=batch.features)


@dataclass(frozen=True)
class Objective:
    """Gives `fit` each named term [B] in nats per frame, so batches of long and short audio weigh alike."""

    model: Recogniser
    transforms: Sequence[Transform]
    terms: Mapping[str, tuple[float, Term]]
    frozen: bool = False  # the encoder is not being trained, so it keeps nothing for a backward pass
    separate: Callable[[Encoded], Encoded] | None = None  # each row into several, whose terms add up

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        with torch.autocast(batch.features.device.type, enabled=False):
            for transform in self.transforms:
                batch = transform(batch)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            frames = self.model.encoder.encode_features(batch.frames, batch.context)
        count, rows = total(torch.stack([frames.lengths, torch.ones_like(frames.lengths)]).sum(1))
        encoded, length = Encoded(self.model, batch, frames), (count / rows).clamp(min=1)
        if self.separate is None:
            return {name: term(encoded) * (weight / length) for name, (weight, term) in self.terms.items()}
        apart = self.separate(encoded)
        return {
            name: term(apart).view(len(frames.values), -1).sum(1) * (weight / length)
            for name, (weight, term) in self.terms.items()
        }
