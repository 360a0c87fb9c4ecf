"""Many streams through one stage in one batch, though they begin, pause and end when they like.

Once a bounded window has filled, the state after each tick has the shapes that it had before. So the batch
stays at one position for ever, and it is each row's own beginning and end that move back past it.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from asrlab.masks import Window
from asrlab.stages import Cache, Chain, Frames


class Piece(NamedTuple):
    """One tick of a stream's input, counted from that stream's own beginning."""

    values: Tensor  # [tick, ...]; anything before the beginning or after the end is ignored
    stop: int  # the position after its last value
    length: int  # of the input so far, or of all of it once it has ended


class StreamPool:
    """Each stream's first piece stops at `phase`, and each later one a `tick` further on."""

    def __init__(self, stage: Chain, context: Window, outputs: int, zero: Tensor) -> None:
        """A tick gives `outputs` frames, which must be whole chunks. `zero` is one input of silence."""
        if stage.cannot_stream or (needed := stage.needs(outputs - 1, context).last) is None:
            raise ValueError(f"this model cannot stream: {stage.cannot_stream or 'its window has no end'}")
        self.stage, self.context, self.outputs, self.tick = stage, context, outputs, outputs * stage.stride
        self.phase = needed % self.tick + 1  # so that a tick ends just as a chunk becomes ready
        self._zero, self._position, self._given = zero, 0, 0
        self._state = self._fill_window(zero)
        self._rows: dict[Hashable, int] = {}

    def push(self, pieces: Mapping[Hashable, Piece]) -> tuple[Tensor, list[int]]:
        """The outputs [len(pieces), outputs, width] of these streams, and the index of each one's first.

        That may lie before the stream's beginning, or the frames run past its end. Other streams wait.
        """
        values = torch.stack([piece.values for piece in pieces.values()]).to(self._zero)
        stop = self._position + self.tick
        begins = [stop - piece.stop for piece in pieces.values()]
        ends = [begin + piece.length for begin, piece in zip(begins, pieces.values(), strict=True)]
        lengths, firsts = torch.tensor([ends, begins], device=values.device)
        before = self._select(list(pieces))
        frames, after = self.stage(Frames(values, lengths, False, firsts), self.context, before)

        after = _map(lambda _, new: new, before, after)  # the new contents, at the old positions
        if idle := [name for name in self._rows if name not in pieces]:
            after = _map(lambda *both: torch.cat(both), after, self._select(idle))
        self._state, self._rows = after, {name: row for row, name in enumerate([*pieces, *idle])}
        return frames.values, [self._given - begin // self.stage.stride for begin in begins]

    def drop(self, name: Hashable) -> None:
        self._rows.pop(name, None)

    def _select(self, names: list[Hashable]) -> Any:
        """Their rows of the state. A new stream's is zeros."""
        rows = [self._rows.get(name, -1) for name in names]
        indices = torch.tensor(rows)
        new = (indices < 0).nonzero()[:, 0]

        def select(values: Tensor) -> Tensor:
            if rows == list(range(len(values))):
                return values
            return values.index_select(0, indices.clamp(min=0).to(values.device)).index_fill_(
                0, new.to(values.device), 0
            )

        return _map(select, self._state)

    def _fill_window(self, zero: Tensor) -> Any:
        state = None
        for size in (self.phase, *(self.tick * 2**power for power in range(12))):
            self._position += size
            lengths = torch.tensor([self._position], device=zero.device)
            frames, state = self.stage(
                Frames(zero.expand(1, size, *zero.shape), lengths, False), self.context, state
            )
            self._given += frames.values.shape[1]
            if self._given > self.outputs and _has_forgotten(state):
                return state
        raise ValueError("streams can share a batch only under a window with a bounded past")


def _map(function: Callable[..., Tensor], state: Any, *others: Any) -> Any:
    """`function` of the tensors, all batch first, in states of one structure. All else is the first one's."""
    if isinstance(state, Tensor):
        return function(state, *others)
    if isinstance(state, Cache):
        return replace(state, parts=_map(function, state.parts, *(other.parts for other in others)))
    if isinstance(state, list | tuple):
        mapped = [_map(function, *group) for group in zip(state, *others, strict=True)]
        return getattr(type(state), "_make", type(state))(mapped)
    return state


def _has_forgotten(state: Any) -> bool:
    """Whether every cache has dropped its first input, and so is as long as it will ever be."""
    if isinstance(state, Cache):
        return state.start > 0
    return not isinstance(state, list | tuple) or all(map(_has_forgotten, state))
