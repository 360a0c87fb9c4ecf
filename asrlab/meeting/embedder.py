"""A small x-vector network (Snyder 2018): a second and a half of speech to a point that stands for the voice."""

from dataclasses import replace
from functools import cache
from pathlib import Path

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
    Batches,
    Batching,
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
_WARPS = 5  # each speaker also stands for others, whose voices are higher or lower
_MARGIN, _SCALE = 0.2, 20


class SpeakerEmbedder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.project = Encoder(_ENCODER), nn.Linear(2 * _ENCODER.width, _SIZE)

    def forward(self, features: Frames) -> Frames:
        """Log-mel frames to unit vectors [B, windows, 64], from each window's mean and deviation."""
        frames, size, step = (
            self.encoder.encode_features(features, Context()),
            round(WINDOW * _FRAMES),
            HOP * _FRAMES,
        )
        values = F.pad(frames.values.float().mT, (0, max(0, size - frames.values.shape[1])))
        starts = (torch.arange(int((values.shape[2] - size) / step) + 1, device=values.device) * step).long()
        mean, square = (
            F.avg_pool1d(each, size, 1).index_select(2, starts).mT for each in (values, values**2)
        )
        pooled = torch.cat([mean, (square - mean**2).clamp(min=1e-4).sqrt()], dim=-1)
        return Frames(
            F.normalize(self.project(pooled).float(), dim=-1),
            (starts + size <= frames.lengths[:, None]).sum(1),
        )


@cache
def load_embedder(path: Path = SHIPPED) -> SpeakerEmbedder:
    embedder = SpeakerEmbedder()
    embedder.load_state_dict(safetensors.torch.load_file(path))
    return embedder.eval()


def train_embedder(corpus: Source, steps: int = 2000, device: str | None = None) -> SpeakerEmbedder:
    """To name each window's speaker in the training part, with an additive margin (Wang 2018)."""
    utterances, where = load_corpus(corpus).for_training, choose_device(device)
    if len({one.speaker for one in utterances}) < 2 or not all(one.speaker for one in utterances):
        raise ValueError("this needs two speakers or more, and each utterance's named")
    examples = Examples(utterances, Characters.from_texts(one.text for one in utterances))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        embedder, voices = SpeakerEmbedder(), nn.Embedding(_WARPS * (examples.speakers.max() + 1), _SIZE)
    embedder.encoder.standardise.load_state_dict({"mean": examples.mean, "deviation": examples.deviation})
    whole, roughen = nn.ModuleList([embedder, voices]).to(where), Augmentation(0, 15, 0.9, 8, 5)

    def objective(batch: Batch) -> dict[str, Tensor]:
        speakers = batch.speakers
        assert speakers is not None
        warps = torch.randint_like(speakers, _WARPS)
        with torch.autocast(where.type, enabled=False):
            warped = scale_bands(batch.features, 1 + 0.05 * (warps - _WARPS // 2))
            batch = roughen(replace(batch, features=warped))
        found, names = embedder(batch.frames), _WARPS * speakers.clamp(min=0) + warps
        cosines = found.values @ F.normalize(voices.weight).T
        own = names[:, None] == torch.arange(cosines.shape[2], device=where)
        scores = (_SCALE * (cosines.float() - _MARGIN * own[:, None])).log_softmax(-1)
        losses = -(scores * own[:, None]).sum(2).where(found.real & (speakers[:, None] >= 0), 0)
        return {"speaker": losses.sum(1) / found.lengths.clamp(min=1)}

    batches = Batches(examples, Batching(seconds=100), 0, where)
    optimisers = make_optimisers(whole, embedder.encoder.blocks.parameters(), 5e-3, 0.1)
    fit(whole, batches, objective, optimisers, Plan(steps), [ProgressBar()])
    return embedder.cpu()
