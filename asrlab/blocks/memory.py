"""Chunks that pass a summary on: augmented memory (Wu 2020), contextual blocks (Tsunoo 2019).

Both give a chunk's queries a few more keys, the slots of earlier chunks. They differ in how a slot is filled.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.blocks.attention_weights import AttentionMaps, attention_weights
from asrlab.masks import Context
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.blocks.attention import SelfAttention


class Bank(NamedTuple):
    """A stream's state."""

    slots: Tensor  # [B, 2, H, M, d]: the keys and values of the latest chunks' slots, oldest first
    done: int  # chunks so far


class _Chunks(NamedTuple):
    """N chunks, each with Q queries and, after M slots, K keys of its own."""

    queries: Tensor  # [B, N, H, Q, d]
    keys_values: Tensor  # [B, N, 2, H, M + K, d]
    real: Tensor  # [B, N, M + K]
    bias: Tensor | None  # [B, N, H, Q, M + K]

    def weights(self, suppression: float | None) -> Tensor:
        mask = self.real[:, :, None, None]
        return attention_weights(self.queries, self.keys_values[:, :, 0], mask, self.bias, suppression)


def attend_with_memory(
    layer: "SelfAttention", frames: Frames, context: Context, bank: Bank | None
) -> tuple[Frames, Bank | None]:
    """`layer` on whole chunks of slots, which is how copies arrive."""
    if not frames.values.shape[1]:
        return frames, bank
    chunks, bank = _gather(layer, frames, context, bank)
    mixed = chunks.weights(layer.suppression) @ chunks.keys_values[:, :, 1]
    added = layer.project(mixed.transpose(2, 3).flatten(3).flatten(1, 2))
    return replace(frames, values=frames.values + layer.dropout(added)), bank


def memory_maps(layer: "SelfAttention", frames: Frames, context: Context) -> AttentionMaps:
    assert context.chunk is not None
    chunks, total = _gather(layer, frames, context, None)[0], int(frames.lengths.max())
    count, held, centre = chunks.real.shape[1], max(1, context.memory), _centre(context)
    chunk = torch.arange(total, device=frames.lengths.device)[:, None] // context.chunk
    offsets = torch.arange(context.chunk + context.copies, device=chunk.device) - context.recomputed
    earlier = torch.arange(-held, 0, device=chunk.device) + (context.inherit and layer.lowest)
    # The slots' columns follow the frames'. A key that lies outside has no weight, so any column will do.
    columns = torch.cat(
        [total + (chunk + earlier).clamp(min=0), (chunk * context.chunk + offsets).clamp(0, total - 1)], dim=1
    )
    real = torch.arange(total, device=chunk.device) < frames.lengths[:, None]

    def by_frame(suppression: float | None) -> Tensor:
        rows = chunks.weights(suppression)[:, :, :, centre].transpose(1, 2).flatten(2, 3)[:, :, :total]
        shown = rows.new_zeros(*rows.shape[:3], total + count)
        return shown.scatter_add(3, columns.expand_as(rows), rows) * real[:, None, :, None]

    before = by_frame(None)
    after = before if layer.suppression is None else by_frame(layer.suppression)
    return AttentionMaps(after[..., :total], before[..., :total], after[..., total:])


def _gather(
    layer: "SelfAttention", frames: Frames, context: Context, bank: Bank | None
) -> tuple[_Chunks, Bank]:
    assert context.chunk is not None
    projected = layer.qkv(layer.norm(frames.values)).unflatten(1, (-1, context.size))
    projected = projected.unflatten(-1, (3, layer.heads, -1)).permute(0, 1, 3, 4, 2, 5)
    keys, held = context.chunk + context.copies, max(1, context.memory)
    queries, own = projected[:, :, 0], projected[:, :, 1:, :, :keys]
    (batch, count), device = own.shape[:2], own.device
    slots, done = bank or Bank(own.new_zeros(batch, 2, layer.heads, held, own.shape[-1]), 0)

    # A slot is real if its chunk's first frame is.
    earlier = torch.arange(-held, 0, device=device) + (context.inherit and layer.lowest)
    offsets = torch.cat([context.chunk * earlier, torch.arange(keys, device=device) - context.recomputed])
    times = context.chunk * torch.arange(done, done + count, device=device)[:, None] + offsets
    begins = 0 if frames.begins is None else frames.begins[:, None, None]
    real = (times >= begins) & (times < frames.lengths[:, None, None])

    if context.memory:
        seen, slots = _summarise(layer, queries[:, :, :, _centre(context)], own, real, slots)
    else:
        bequests = projected[:, :, 1:, :, keys:]
        inherited = bequests if layer.lowest else torch.cat([slots[:, None], bequests[:, :-1]], dim=1)
        seen, slots = torch.cat([inherited, own], dim=4), bequests[:, -1]

    bias = None
    if layer.relative is not None:  # a slot lies nowhere in time, so its key has no position term
        shifted, bias = layer.relative(queries.flatten(0, 1), range(context.size), range(keys), Context())
        queries, bias = shifted.view_as(queries), F.pad(bias, (held, 0)).unflatten(0, (batch, -1))
    return _Chunks(queries, seen, real, bias), Bank(slots, done + count)


def _summarise(
    layer: "SelfAttention", centres: Tensor, own: Tensor, real: Tensor, slots: Tensor
) -> tuple[Tensor, Tensor]:
    """The recurrence: the mean of a chunk's queries attends to the bank and the chunk, and joins the bank.

    Returns each chunk's keys and values [B, N, 2, H, M + K, d], and the bank after the last. Only a
    last chunk can hold padding, and nothing reads its slot.
    """
    seen = []
    for summary, chunk, visible in zip(
        centres.mean(3, keepdim=True).unbind(1), own.unbind(1), real.unbind(1), strict=True
    ):
        seen.append(torch.cat([slots, chunk], dim=3))
        keys, values = seen[-1].unbind(1)
        mixed = attention_weights(summary, keys, visible[:, None, None], None, layer.suppression) @ values
        slot = layer.qkv(layer.project(mixed.flatten(1)).tanh()).view(len(mixed), 3, layer.heads, 1, -1)
        slots = torch.cat([slots[:, :, :, 1:], slot[:, 1:]], dim=3)
    return torch.stack(seen, dim=1), slots


def _centre(context: Context) -> slice:
    return slice(context.recomputed, context.recomputed + (context.chunk or 0))
