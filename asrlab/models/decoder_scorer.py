"""The attention decoder as a scorer. A hypothesis's state caches its keys and values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrlab.models.decoder import AnyDecoder, Decoded, Memory, Past, after_start, at_boundaries
from asrlab.search import Hypothesis, Scorer, Scores
from asrlab.search.hypothesis import Array
from asrlab.search.loop import by_row
from asrlab.stages import Frames


class LabelState(NamedTuple):
    keys_values: Tensor  # [P, layers, 2, H, d]
    length: int
    ends: tuple[int, ...] = ()  # monotonic attention's latest end point in each layer


def decode_step(
    decoder: AnyDecoder, labels: list[int], states: Sequence[LabelState | None], memory: Memory | None = None
) -> tuple[Decoded, list[LabelState]]:
    """Feed each sequence one more label. None is the state before the start symbol."""
    weight = decoder.output.weight
    empty = LabelState(weight.new_zeros(0, *decoder.cache_shape), 0)
    before = [state or empty for state in states]
    held = pad_sequence([state.keys_values for state in before], batch_first=True, padding_side="left")
    inputs = torch.tensor([labels, [state.length for state in before]], device=weight.device)
    decoded = decoder(inputs[0, :, None], memory, Past(held, inputs[1]))

    held = torch.cat([held, torch.stack(decoded.keys_values, dim=2)], dim=1)
    kept = [
        state.length + 1 if decoder.left is None else min(state.length + 1, decoder.left) for state in before
    ]
    return decoded, [
        LabelState(held[index, held.shape[1] - kept[index] :], state.length + 1)
        for index, state in enumerate(before)
    ]


def padded(sentences: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """[N, U + 1]: each with its end symbol, and more of those up to the longest."""
    width = max(map(len, sentences)) + 1
    return torch.tensor([[*tokens, *[0] * (width - len(tokens))] for tokens in sentences], device=device)


class DecoderScorer(Scorer):
    """Asked about a frame, it reads `look_ahead` frames past it, or past a scout's boundary.

    Monotonic attention reads up to its end point. If it finds none it reads to the end of the audio,
    or to the frame [N] that `deadline` gives for each hypothesis.

    With `settled`, a token is said to need only the frames that hold that share of its attention.
    """

    name, listens = "attention", True

    def __init__(
        self,
        decoder: AnyDecoder,
        look_ahead: int = 0,
        deadline: Callable[[Sequence[Hypothesis]], Array] | None = None,
        settled: float | None = None,
    ) -> None:
        self.decoder, self.look_ahead, self.deadline, self.settled = decoder, look_ahead, deadline, settled
        self._pieces, self._layers = list[Tensor](), list[Tensor]()

    def hear(self, frames: Frames) -> None:
        self._pieces.append(frames.values)
        self.lengths, self.last = frames.lengths, frames.last

    @property
    def heard(self) -> Frames:
        if len(self._pieces) > 1:
            self._pieces = [torch.cat(self._pieces, dim=1)]
        return Frames(self._pieces[0], self.lengths, self.last)

    @property
    def layers(self) -> list[Tensor]:
        """What the decoder remembers of those frames. A rescorer asks only once, when they end."""
        values, done = self.heard.values, self._layers[0].shape[3] if self._layers else 0
        if not self._layers or (done < values.shape[1] and self.decoder.hears_whole):
            self._layers = self.decoder.remember(Frames(values, self.lengths))
        elif done < values.shape[1]:
            new = self.decoder.remember(Frames(values[:, done:], self.lengths - done))
            self._layers = [torch.cat(pair, dim=3) for pair in zip(self._layers, new, strict=True)]
        return self._layers

    def stops(self, rows: Sequence[int], places: Array) -> Array | None:
        """[N, U]: how many frames the tokens at `places` [N, U] may read, if that depends on the place."""
        return None

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        grid, places, memory = self._arrange(hypotheses, frame)
        states, (size, _, frames) = [one.states.get(self.name) for one in grid], memory.visible.shape
        needs, device = np.full(len(grid), frames), self.lengths.device
        memory = self._narrowed(memory, grid, np.array([[len(one.tokens)] for one in grid]))
        if self.decoder.monotonic:
            before = np.array([state.ends if state else [0] * len(self.layers) for state in states])
            if self.deadline is not None:
                needs[places] = self.deadline(hypotheses)
            in_time = torch.arange(frames, device=device) <= torch.tensor(needs, device=device).view(
                size, -1, 1
            )
            earliest = torch.tensor(before.T, device=device).unflatten(1, (size, -1))
            memory = Memory(memory.layers, memory.visible & in_time, earliest)
        decoded, after = decode_step(self.decoder, [one.last for one in grid], states, memory)
        if self.decoder.monotonic:
            ends = torch.stack(decoded.ends, dim=-1).flatten(0, 1).cpu().numpy()
            needs = np.where(ends < frames, ends, needs[:, None]).max(1)
            latest = np.where(ends < frames, ends, before).tolist()
            after = [state._replace(ends=tuple(own)) for state, own in zip(after, latest, strict=True)]
        elif self.settled:
            so_far = torch.cat(decoded.cross_weights, dim=1).mean(1).cumsum(-1)
            needs = (so_far < self.settled).sum(-1).flatten().cpu().numpy()

        values = decoded.values[:, 0].log_softmax(-1).cpu().numpy()[places]
        after = [after[place] for place in places]
        if frame is not None:
            return Scores(values, after)
        strongest = decoded.cross_weights[-1].sum(1).argmax(-1).view(-1, 1)
        return Scores(values, after, strongest.cpu().numpy()[places], needs[places])

    def totals(self, hypotheses: Sequence[Hypothesis]) -> Array:
        if self.decoder.monotonic:  # each end point depends on the one before
            return super().totals(hypotheses)
        decoded, targets, places = self._read(hypotheses)
        scores = decoded.values.log_softmax(-1).gather(2, targets[..., None])[..., 0].cumsum(1).cpu().numpy()
        return scores[places, [len(one.tokens) for one in hypotheses]]

    def attention(self, hypotheses: Sequence[Hypothesis]) -> list[Tensor]:
        """For each sentence, how its tokens and its end read the frames: [layers, H, U + 1, T]."""
        decoded, targets, places = self._read(hypotheses)
        weights = torch.stack(decoded.cross_weights, dim=1).unflatten(3, (-1, targets.shape[1])).movedim(3, 1)
        return [
            weights[divmod(place, weights.shape[1])][:, :, : len(one.tokens) + 1, : self.lengths[one.row]]
            for place, one in zip(places, hypotheses, strict=True)
        ]

    def _read(self, hypotheses: Sequence[Hypothesis]) -> tuple[Decoded, Tensor, list[int]]:
        """One pass over whole sentences. Also returns what it should predict, [N, U + 1]."""
        grid, places, memory = self._arrange(hypotheses, None)
        targets = padded([one.tokens for one in grid], self.lengths.device)
        memory = self._narrowed(memory, grid, np.tile(np.arange(targets.shape[1]), (len(grid), 1)))
        return self.decoder(after_start(targets[:, :-1]), memory), targets, places

    def _narrowed(self, memory: Memory, grid: Sequence[Hypothesis], places: Array) -> Memory:
        if (stops := self.stops([one.row for one in grid], places)) is None:
            return memory
        size, _, frames = memory.visible.shape
        limits = torch.tensor(stops, device=self.lengths.device).view(size, -1, 1)
        return memory._replace(visible=memory.visible & (torch.arange(frames, device=limits.device) < limits))

    def _arrange(
        self, hypotheses: Sequence[Hypothesis], frame: int | None
    ) -> tuple[list[Hypothesis], list[int], Memory]:
        """The same number of hypotheses for each utterance, so that they share one copy of its frames.

        Returns them, filled out with repeats; the place of each original; and those utterances' frames.
        """
        groups = dict(by_row(hypotheses))
        width = max(part.stop - part.start for part in groups.values())
        grid, places = list[Hypothesis](), list[int]()
        for part in groups.values():
            group = hypotheses[part]
            places += range(len(grid), len(grid) + len(group))
            grid += [*group, *[group[0]] * (width - len(group))]
        rows = slice(None) if len(groups) == len(self.lengths) else list(groups)
        lengths, stop = self.lengths, None if frame is None else frame + self.look_ahead + 1
        if frame is not None and self.decoder.reads and self.decoder.reads.attention == "scouted":
            lasts = at_boundaries(torch.full_like(lengths, frame)[:, None], self.heard)[:, 0]
            lengths, stop = lengths.minimum(lasts + self.look_ahead + 1), None
        layers = [layer[:, :, :, :stop][rows] for layer in self.layers]
        visible = torch.arange(layers[0].shape[3], device=lengths.device) < lengths[rows, None, None]
        return grid, places, Memory(layers, visible)
