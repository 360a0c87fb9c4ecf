"""A network over labels, run once for each prefix however often a search asks about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from asrlab.models.decoder import Decoder
from asrlab.models.decoder_scorer import decode_step
from asrlab.models.transducer import RecurrentPredictor


@dataclass(slots=True)
class Prediction:
    """The network after some labels. It points only forward, so a search does not hold on to its past."""

    output: Any = None
    state: Any = None
    after: dict[int, "Prediction"] = field(default_factory=dict)


class Predictions:
    """`finish` turns a batch of the network's outputs [N, width] into what is kept of each."""

    def __init__(self, network: RecurrentPredictor | Decoder, finish: Callable[[Tensor], Any]) -> None:
        self.network, self.finish, self.device = network, finish, network.output.weight.device
        with torch.no_grad():
            (self.start,) = self._predict([None], [0])

    def __call__(self, parents: Sequence[Prediction | None], labels: Sequence[int]) -> list[Prediction]:
        """The prediction after each parent and its label. With no parent, it is the one at the start."""
        pairs = list(zip(parents, labels, strict=True))
        if new := [(parent, label) for parent, label in pairs if parent and label not in parent.after]:
            found = self._predict([parent.state for parent, _ in new], [label for _, label in new])
            for (parent, label), prediction in zip(new, found, strict=True):
                parent.after[label] = prediction
        # A copy of the start, which would otherwise keep all that ever followed it.
        return [
            parent.after[label] if parent else Prediction(self.start.output, self.start.state)
            for parent, label in pairs
        ]

    def _predict(self, before: list[Any], labels: list[int]) -> list[Prediction]:
        states: Sequence[Any]
        if isinstance(self.network, Decoder):
            decoded, states = decode_step(self.network, labels, before)
            outputs = decoded.values
        else:
            lstm = self.network.lstm
            zeros = self.network.output.weight.new_zeros(2, lstm.num_layers, lstm.hidden_size)
            memory = torch.stack([zeros if state is None else state for state in before], dim=2)
            outputs, after = self.network(torch.tensor(labels, device=self.device)[:, None], memory.unbind())
            states = torch.stack(after).unbind(2)
        return list(map(Prediction, self.finish(outputs[:, 0]), states))
