"""How many tokens each chunk holds, which tells a decoder when to write: SCAMA (Zhang 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.stages import Frames


class TokenCounter(nn.Module):
    """Reads a chunk's frames end to end. CTC puts at most one token on a frame, so that bounds the count."""

    def __init__(self, width: int, chunk: int) -> None:
        super().__init__()
        self.chunk = chunk
        self.layers = nn.Sequential(nn.Linear(chunk * width, width), nn.ReLU(), nn.Linear(width, chunk + 1))

    def forward(self, frames: Frames) -> Tensor:
        """Logits [B, chunks, chunk + 1]. A last chunk is filled with zeros."""
        values = F.pad(
            frames.values.where(frames.real[..., None], 0), (0, 0, 0, -frames.values.shape[1] % self.chunk)
        )
        return self.layers(values.unflatten(1, (-1, self.chunk)).flatten(2))

    def counts(self, triggers: Tensor, chunks: int) -> Tensor:
        """[B, chunks]: how many of the `triggers` [B, U] lie in each. Padding, −1, lies in none."""
        return (triggers[..., None] // self.chunk == torch.arange(chunks, device=triggers.device)).sum(1)

    def last_frames(self, triggers: Tensor) -> Tensor:
        """[B, U]: the last frame of each trigger's chunk. Padding stays −1."""
        return (triggers // self.chunk + 1) * self.chunk - 1
