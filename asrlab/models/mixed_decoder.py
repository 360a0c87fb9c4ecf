"""The self-and-mixed attention decoder, SMAD (Zhou 2020)."""

import torch
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig, FeedForward
from asrlab.models.decoder import Decoded, Decoder, Memory
from asrlab.models.heads import DecoderConfig
from asrlab.stages import Frames


class MixedDecoder(Decoder):
    """A label makes one attention over all frames and the labels so far, with the same projections for both.

    The frames go through the layers too, attending to each other alone: the deep acoustic structure.
    """

    def __init__(self, config: EncoderConfig, reads: DecoderConfig, classes: int) -> None:
        super().__init__(config, nn.Embedding(classes, config.width), classes, reads)
        # Nothing reads what the last layer would make of the frames.
        self.acoustic = nn.ModuleList(FeedForward(config) for _ in range(config.layers - 1))

    @property
    def hears_whole(self) -> bool:
        return True

    def keys_values(self, frames: Frames) -> list[Tensor]:
        values, layers = frames.values, []
        for n, attention in enumerate(self.to_labels):
            values, own, _ = attention(values, frames.real[:, None, None], None)
            layers.append(own.permute(0, 2, 3, 1, 4))
            if n < len(self.acoustic):
                values = self.acoustic[n].transform(values)  # type: ignore[operator]
        return layers

    def attend(
        self, n: int, found: Decoded, mask: Tensor, past: Tensor | None, memory: Memory | None
    ) -> Tensor:
        assert memory is not None
        (count, labels), (size, _, frames) = found.values.shape[:2], memory.visible.shape
        heard, visible = (
            each.repeat_interleave(count // size, dim=0) for each in (memory.layers[n], memory.visible)
        )
        mask = torch.cat([each.expand(count, 1, labels, -1) for each in (visible[:, None], mask)], dim=3)
        values, new, weights = self.to_labels[n](found.values, mask, past, heard)
        found.keys_values.append(new)
        found.self_weights.append(weights[..., frames:])
        found.cross_weights.append(
            weights[..., :frames].unflatten(0, (size, -1)).transpose(1, 2).flatten(2, 3)
        )
        return values
