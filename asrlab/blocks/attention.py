"""Multi-head self-attention under a `Context`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from asrlab.blocks.attention_weights import AttentionMaps, attention_weights
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.fusing import fusable
from asrlab.blocks.linear import Linear
from asrlab.blocks.memory import attend_with_memory, memory_maps
from asrlab.blocks.positions import RelativePositions
from asrlab.devices import has_triton
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Frames, Windowed

# Queries are taken this many at a time, each lot with only the keys that it can see,
# so a bounded window never builds a T × T matrix.
QUERIES_AT_ONCE = 512


class SelfAttention(Windowed):
    """x + MHSA(x). A stream caches the projected keys and values that later queries will see."""

    lowest = False  # whether no attention lies below it, so that it has nothing to inherit

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.heads, self.suppression = config.width, config.heads, config.suppression
        self.norm = config.input_norm()
        self.qkv = Linear(config.width, 3 * config.width)
        relative = config.positions == "relative"
        self.relative = RelativePositions(config.width, config.heads) if relative else None
        self.project = Linear(config.width, config.width)
        self.dropout = Dropout(config.dropout)

    def needs(self, output: int, context: Context) -> Span:
        first, last = context.bounds(output)
        inherited = context.size if context.inherit and not self.lowest else 0
        return Span(0 if context.memory else max(0, first - inherited), last)

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, Any]:
        if context.remembers:
            return attend_with_memory(self, frames, context, state)
        return super().forward(frames, context, state)

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        """The residual [B, N, width], then queries, keys and values [B, N, H, d]."""
        return values, *self._projected(values).unflatten(-1, (3, self.heads, -1)).unbind(2)

    @fusable
    def _projected(self, values: Tensor) -> Tensor:
        return self.qkv(self.norm(values))

    def own_parts(self, context: Context) -> int:
        return 0 if context.history == "detach" else 2

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        if context.history == "detach" and torch.is_grad_enabled():
            # Keys and values again, from inputs that pass no gradient back; the projections still learn.
            cache = replace(cache, parts=(*cache.parts, *self.prepare(cache.parts[0].detach())[2:]))
        fused = self._can_fuse(cache, context)
        attend: Callable[..., Tensor] = self._attend_fused if fused else self._attend
        if not fused and context.blockwise and context.left is not None and context.left <= 2 * context.size:
            mixed = self._attend_by_chunk(cache, outputs, context)
        elif len(outputs) <= QUERIES_AT_ONCE or (fused and self.relative is None):
            mixed = attend(cache, outputs, context)
        else:
            lots = [
                outputs[first : first + QUERIES_AT_ONCE] for first in range(0, len(outputs), QUERIES_AT_ONCE)
            ]
            # Past a few lots, training computes their weights again rather than keep them all.
            attend = _recomputed(attend) if len(lots) > 2 and torch.is_grad_enabled() else attend
            mixed = torch.cat([attend(cache, rows, context) for rows in lots], dim=2)
        return self._added(cache.take(outputs), mixed.transpose(1, 2).flatten(2))

    @fusable
    def _added(self, residual: Tensor, mixed: Tensor) -> Tensor:
        return residual + self.dropout(self.project(mixed))

    def maps(self, frames: Frames, context: Context) -> AttentionMaps:
        """The weights [B, H, T, T] of whole utterances, by frame; rows of padding are zero.

        Weight on a private copy is shown on the frame that it copies.
        """
        if context.remembers:
            return memory_maps(self, frames, context)
        cache = Cache(self.prepare(frames.values), frames.lengths, start=0, done=0)
        total, positions = int(frames.lengths.max()), range(cache.stop)
        slots = context.slots(cache.arange(positions))

        def by_frame(suppression: float | None) -> Tensor:
            shown = frames.values.new_zeros(len(frames.values), self.heads, total, total)
            for first in positions[::QUERIES_AT_ONCE]:
                rows = positions[first : first + QUERIES_AT_ONCE]
                weights = self._weigh(cache, rows, context, suppression)
                columns = _columns(cache, rows, context)
                here, there = slots.frame[rows.start : rows.stop], slots.frame[columns.start : columns.stop]
                keep = slots.owned[rows.start : rows.stop] & (here < total)
                weights = weights[:, :, keep] * cache.is_real(here[keep])[:, None, :, None]
                if len(here := here[keep]):
                    shown[:, :, here[0] : here[-1] + 1].index_add_(3, there.clamp(0, total - 1), weights)
            return shown

        before = by_frame(None)
        return AttentionMaps(before if self.suppression is None else by_frame(self.suppression), before)

    def _attend(self, cache: Cache, rows: range, context: Context) -> Tensor:
        """[B, H, Q, d] for the queries at `rows`."""
        values = _heads(cache, _columns(cache, rows, context), parts=slice(3, None, 2))
        return self._weigh(cache, rows, context, self.suppression) @ values

    def _attend_by_chunk(self, cache: Cache, rows: range, context: Context) -> Tensor:
        """The same for a short history: each chunk, after a copy of that history, is a row of a batch."""
        past, chunks = (context.left or 0) - context.recomputed, len(rows) // context.size
        starts = context.slots(cache.arange(rows)[:: context.size]).frame
        frames = starts[:, None] + cache.arange(range(-past, context.size))
        earlier = context.position(frames[:, :past].clamp(min=0)).flatten() - cache.start

        def by_chunk(values: Tensor) -> Tensor:
            return values.reshape(
                len(values) * chunks, -1 if values.shape[1] else 0, *values.shape[2:]
            ).transpose(1, 2)

        keys, values = (
            torch.cat([by_chunk(history.index_select(1, earlier)), by_chunk(cache.take(rows, part))], dim=2)
            for part, history in zip(
                (2, 3), cache.parts[-2:], strict=True
            )  # detached twins, if there are any
        )
        queries, bias, columns = by_chunk(cache.take(rows, part=1)), None, range(frames.shape[1])
        if self.relative is not None:
            queries, bias = self.relative(queries, columns[past:], columns, Context())
        mask = cache.is_real(frames.flatten()).view(-1, 1, 1, len(columns))
        mixed = attention_weights(queries, keys, mask, bias, self.suppression) @ values
        return mixed.unflatten(0, (-1, chunks)).transpose(1, 2).flatten(2, 3)

    def _weigh(self, cache: Cache, rows: range, context: Context, suppression: float | None) -> Tensor:
        columns = _columns(cache, rows, context)
        here, there = context.slots(cache.arange(rows)), context.slots(cache.arange(columns))
        mask = context.visible(here, there) & cache.is_real(there.frame)[:, None, None]
        queries, bias = cache.take(rows, part=1).transpose(1, 2), None
        if self.relative is not None:
            queries, bias = self.relative(queries, rows, columns, context)
        if (
            len(cache.parts) > 4
        ):  # each key is there twice, and earlier chunks are seen through the detached one
            own = here.block[:, None] == there.block
            mask = torch.cat([mask & own, mask & ~own], dim=-1)
            bias = None if bias is None else bias.tile(2)
        return attention_weights(
            queries, _heads(cache, columns, parts=slice(2, None, 2)), mask, bias, suppression
        )

    def _can_fuse(self, cache: Cache, context: Context) -> bool:
        """The kernel is for suppression and for half precision. Plain float32 is quicker without it."""
        queries = cache.parts[1]
        if not has_triton(queries.device) or queries.shape[-1] > 128 or len(cache.parts) > 4:
            return False
        gains = queries.element_size() <= (2 if self.suppression is None else 4)
        return gains and type(context) is Context and not (self.relative and context.blockwise)

    def _attend_fused(self, cache: Cache, rows: range, context: Context) -> Tensor:
        from asrlab.blocks.fused_attention import fused_attention

        columns, by_distance = _columns(cache, rows, context), None
        q, k, v = (
            cache.take(at, part).transpose(1, 2) for at, part in [(rows, 1), (columns, 2), (columns, 3)]
        )
        if self.relative is not None:
            q, by_distance = self.relative.by_distance(q, rows, columns)
        real = cache.is_real(context.slots(cache.arange(columns)).frame)
        return fused_attention((q, k, v), rows, columns, real, context, self.suppression, by_distance)


def _columns(cache: Cache, rows: range, context: Context) -> range:
    """The positions of the keys that these queries may see."""
    last = context.bounds(rows[-1])[1]
    return range(context.bounds(rows[0])[0], cache.stop if last is None else min(last + 1, cache.stop))


def _heads(cache: Cache, columns: range, parts: slice) -> Tensor:
    """[B, H, K, d] of the keys or values, followed by their detached twins if there are any."""
    taken = [cache.take(columns, part).transpose(1, 2) for part in range(len(cache.parts))[parts]]
    return taken[0] if len(taken) == 1 else torch.cat(taken, dim=2)


def _recomputed(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return partial(checkpoint, function, use_reentrant=False, preserve_rng_state=False)
