"""Choosing attention maps to look at."""

from collections.abc import Sequence

import torch
from torch import Tensor

from asrlab.blocks import AttentionMaps, Encoder
from asrlab.masks import Window

MAX_GB = 2


def choose_maps(
    encoder: Encoder, wave: Tensor, window: Window, layers: Sequence[int] | None, heads: Sequence[int] | None
) -> AttentionMaps:
    """[layers, heads, T, T] for samples [N]. Layers above the last one asked for are not run."""
    config = encoder.config
    layers, heads = _indices("layer", layers, encoder.attention_layers), _indices("head", heads, config.heads)
    if config.halve_before and len(layers) > 1:
        raise ValueError("this model's layers differ in frame rate, so ask for one layer at a time")
    if encoder.length(len(wave)) == 0:
        raise ValueError(f"the audio is shorter than one {encoder.frame_ms:g} ms frame")
    frames = encoder.length(len(wave)) * encoder.blocks.stride
    if (size := 4 * (len(layers) * len(heads) + config.heads) * frames**2 / 1e9) > MAX_GB:
        raise ValueError(f"these maps take {size:.1f} GB, past the limit of {MAX_GB}; cut the audio")

    in_order = zip(sorted(set(layers)), encoder.attention(wave[None], None, window, layers), strict=False)
    kinds = ["weights", *["before_suppression"] * (config.suppression is not None)]
    kinds += ["memory"] * all(each.remembers for each in encoder.blocks.contexts(window))
    found = {layer: {kind: getattr(maps, kind)[0, heads] for kind in kinds} for layer, maps in in_order}
    stacks = {kind: torch.stack([found[layer][kind] for layer in layers]) for kind in kinds}
    return AttentionMaps(**{"before_suppression": stacks["weights"]} | stacks)


def _indices(kind: str, chosen: Sequence[int] | None, count: int) -> list[int]:
    indices = list(range(count) if chosen is None else chosen)
    if not indices or not all(-count <= index < count for index in indices):
        raise ValueError(f"cannot show the {kind}s {indices}: this model has {count} attention {kind}s")
    return [index % count for index in indices]
