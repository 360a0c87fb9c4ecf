"""A training step of Conformer blocks against torchaudio's, with dropout and ragged lengths.

    python benchmarks/encoder_step.py

Both have the same width, depth, kernel and BatchNorm, and take a step of clipped, fused AdamW. Ours also has
relative positions, which torchaudio's lacks, and runs as `train` runs it. A short run compiles nothing.
"""

from functools import partial

import torch
import torchaudio
from timing import race
from torch import nn

from asrlab import Context
from asrlab.blocks import EncoderConfig
from asrlab.blocks.fusing import fusing
from asrlab.blocks.layers import Layers
from asrlab.devices import choose_device, device_name
from asrlab.stages import Frames
from asrlab.training import make_optimisers
from asrlab.training.cuda_graphs import Graphed
from asrlab.training.fit import Step

DEVICE = choose_device()
SIZES = [(4, 96, 15, 16, 75), (16, 144, 31, 16, 300)]  # layers, width, kernel, batch, frames
SIZES += [(16, 144, 31, 64, 300), (16, 256, 31, 32, 400)] if DEVICE.type == "cuda" else [(8, 256, 31, 8, 200)]


def compare(layers: int, width: int, kernel: int, batch: int, frames: int) -> dict[str, float]:
    lengths = torch.linspace(frames, frames // 2, batch, device=DEVICE).long()
    inputs, direction = torch.randn(2, batch, frames, width, device=DEVICE)
    ours = Layers(EncoderConfig(width, layers, kernel=kernel, conv_norm="batch", dropout=0.1)).to(DEVICE)
    peer = torchaudio.models.Conformer(width, 4, 4 * width, layers, kernel, dropout=0.1).to(DEVICE)
    optimiser = torch.optim.AdamW(peer.parameters(), 1e-4, fused=True)

    def objective(given: Frames) -> dict[str, torch.Tensor]:
        return {"loss": (ours(given, Context())[0].values * direction).mean((1, 2))}

    def peer_step(bfloat16: bool) -> None:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bfloat16):
            loss = (peer(inputs, lengths)[0] * direction).mean()
        loss.backward()
        nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    step = Step(ours, objective, make_optimisers(ours, [], 1e-4, 0.01))
    frames_in = Frames(inputs, lengths)
    ways = {"asrlab": partial(step, frames_in)}
    if DEVICE.type == "cuda":
        torch.compiler.reset()  # earlier sizes would count towards its limit of recompilations
        ways = {
            "asrlab": fusing()(partial(Graphed(step), frames_in)),
            "a short run": partial(Graphed(step), frames_in),
        }
    ways |= {
        "torchaudio": partial(peer_step, False),
        "torchaudio, bfloat16": partial(peer_step, True),
    }
    return race(ways, rounds=15 if DEVICE.type == "cuda" or layers < 8 else 3)


if __name__ == "__main__":
    print(f"{device_name(DEVICE)}, torch {torch.__version__}; layers, width, kernel, batch, frames")
    for size in SIZES:
        times = compare(*size)
        print(
            size,
            *(f"{name} {ms:.1f} ms ({ms / times['asrlab']:.1f}x)" for name, ms in times.items()),
            sep="  ",
            flush=True,
        )
