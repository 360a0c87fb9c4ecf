"""A small x-vector network (Snyder 2018): 1.5 s of speech to a point that stands for the voice."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.audio.augment import scale_bands
from asrlab.blocks import Encoder, EncoderConfig
from asrlab.corpora import Characters, Source, load_corpus
from asrlab.devices import choose_device
from asrlab.masks import Context
from asrlab.paths import DATA
from asrlab.stages import Frames
from asrlab.training import (
    Augmentation,
    Batch,
    Examples,
    Plan,
    ProgressBar,
    fit,
    make_optimisers,
)

SHIPPED = DATA / "speaker-embedder.safetensors"
WINDOW, HOP = 1.5, 0.25  # seconds
_ENCODER = EncoderConfig(
    96,
    3,
    block=("conv", "ff"),
    expansion=2,
    kernel=5,
    positions="none",
    front_end="stack",
    stack=(4, 2),
    dropout=0.0,
)
_FRAMES = 50  # in a second
_SIZE = 64
_BATCH = 64
_WARPS = 5  # each speaker also stands for others, whose voices are higher or lower
_MARGIN, _SCALE = 0.2, 20


class SpeakerEmbedder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.norm = Encoder(_ENCODER), nn.BatchNorm1d(2 * _ENCODER.width)
        self.project = nn.Linear(2 * _ENCODER.width, _SIZE, bias=False)

    def forward(self, features: Frames) -> Tensor:
        """Log-mel frames to a unit vector for each hop, [B, hops, 64], from a window's mean and deviation."""
        values, size = (
            self.encoder.encode_features(features, Context()).values.float().mT,
            round(WINDOW * _FRAMES),
        )
        hops = torch.arange(int((values.shape[2] - size) / _FRAMES / HOP) + 1, device=values.device)
        starts = (hops * HOP * _FRAMES).long()
        mean, square = (F.avg_pool1d(each, size, 1).index_select(2, starts) for each in (values, values**2))
        pooled = torch.cat([mean, (square - mean**2).clamp(min=1e-4).sqrt()], dim=1)
        return F.normalize(self.project(self.norm(pooled).mT).float(), dim=-1)


@cache
def load_embedder(path: Path = SHIPPED) -> SpeakerEmbedder:
    embedder = SpeakerEmbedder()
    embedder.load_state_dict(safetensors.torch.load_file(path))
    return embedder.eval()


def train_embedder(
    corpus: Source, steps: int = 2000, device: str | None = None, features: Path | None = None
) -> SpeakerEmbedder:
    """To name the speaker of each window of the training part, with an additive margin (Wang 2018).

    `features` is as in `train`.
    """
    utterances, where = load_corpus(corpus).for_training, choose_device(device)
    if len({one.speaker for one in utterances}) < 2 or not all(one.speaker for one in utterances):
        raise ValueError("this needs two speakers or more, and each utterance's named")
    examples = Examples(utterances, Characters.from_texts(one.text for one in utterances), folder=features)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        embedder, voices = SpeakerEmbedder(), nn.Linear(_SIZE, _WARPS * (examples.speakers.max() + 1), False)
    embedder.encoder.standardise.load_state_dict({"mean": examples.mean, "deviation": examples.deviation})
    roughen = Augmentation(warp=0, gain_db=15, rough_share=0.9, mask_bands=8, mask_frames=5)

    def objective(batch: Batch) -> dict[str, Tensor]:
        warps = torch.randint_like(batch.lengths, _WARPS)
        with torch.autocast(where.type, enabled=False):
            batch = roughen(
                replace(batch, features=scale_bands(batch.features, 1 + 0.05 * (warps - _WARPS // 2)))
            )
        cosines = (embedder(batch.frames)[:, 0] @ F.normalize(voices.weight).T).float()
        own = _WARPS * batch.targets + warps[:, None] == torch.arange(cosines.shape[1], device=where)
        return {"speaker": -((_SCALE * (cosines - _MARGIN * own)).log_softmax(1) * own).sum(1)}

    whole = nn.ModuleList([embedder, voices]).to(where)
    optimisers = make_optimisers(whole, embedder.encoder.blocks.parameters(), 5e-3, 0.1)
    fit(whole, partial(_windows, examples, where), objective, optimisers, Plan(steps), [ProgressBar()])
    return embedder.cpu()


def _windows(examples: Examples, device: torch.device, first: int) -> Iterator[Batch]:
    """Each row is one window of an utterance, and its target is the speaker."""
    size = round(100 * WINDOW)
    (usable,) = np.nonzero((examples.frames >= size) & (examples.speakers >= 0))
    for step in count(first):
        random = np.random.default_rng(step)
        rows = random.choice(usable, _BATCH)
        starts = random.integers(examples.frames[rows] - size + 1)
        cut = np.stack(
            [examples.joined([row])[0][at : at + size] for row, at in zip(rows, starts, strict=True)]
        )
        sounds, speakers = (torch.from_numpy(each).to(device) for each in (cut, examples.speakers[rows]))
        yield Batch(
            sounds.float(),
            torch.full_like(speakers, size),
            speakers[:, None],
            torch.ones_like(speakers),
            Context(),
        )
