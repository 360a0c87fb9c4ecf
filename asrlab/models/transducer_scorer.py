"""The transducer as a scorer. The predictor runs once for a prefix, however many frames ask about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F

from asrlab.models.decoder import Decoder
from asrlab.models.decoder_scorer import decode_step
from asrlab.models.transducer import Transducer
from asrlab.search import FrameScorer, Hypothesis, Scores
from asrlab.stages import Frames


@dataclass(slots=True)
class Prediction:
    """The predictor after some labels. It points only forward, so a stream does not hold on to its past."""

    output: Any = None  # [joiner]
    state: Any = None
    after: dict[int, "Prediction"] = field(default_factory=dict)


class TransducerScorer(FrameScorer):
    name = "transducer"

    def __init__(self, transducer: Transducer) -> None:
        self.transducer, self.stride = transducer, transducer.config.block
        self.topology = "rna" if transducer.config.monotonic else "rnnt"
        self.start, self.frames = Prediction(), torch.zeros(0)

    def hear(self, frames: Frames) -> None:
        new = self.transducer.project(frames.values)
        self.frames = torch.cat([self.frames, new], dim=1) if self.frames.numel() else new
        self.lengths = frames.lengths

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        assert frame is not None
        parents = [one.states.get(self.name, self.start) for one in hypotheses]
        pairs = list(zip(parents, [one.last for one in hypotheses], strict=True))
        if unknown := [(parent, label) for parent, label in pairs if label not in parent.after]:
            self._predict(unknown)
        predictions = [parent.after[label] for parent, label in pairs]
        predicted = torch.stack([prediction.output for prediction in predictions])

        rows = slice(None) if len(self.frames) == 1 else [one.row for one in hypotheses]
        if self.stride == 1:
            heard = self.frames[rows, frame]
        else:
            first = frame + 1 - self.stride
            block = self.frames[rows, first : frame + 1]
            real = torch.arange(first, first + block.shape[1], device=block.device) < self.lengths[rows, None]
            heard = self.transducer.attend(block, real, predicted[:, None])[:, 0]
        return Scores(F.log_softmax(self.transducer.join(heard, predicted), -1).cpu().numpy(), predictions)

    def _predict(self, pairs: Sequence[tuple[Prediction, int]]) -> None:
        predictor, labels = self.transducer.predictor, [label for _, label in pairs]
        before = [parent.state for parent, _ in pairs]
        states: Sequence[Any]
        if isinstance(predictor, Decoder):
            decoded, states = decode_step(predictor, labels, before)
            outputs = decoded.values
        else:
            zeros = self.frames.new_zeros(2, predictor.lstm.num_layers, predictor.lstm.hidden_size)
            memory = torch.stack([zeros if state is None else state for state in before], dim=2)
            outputs, after = predictor(torch.tensor(labels, device=zeros.device)[:, None], memory.unbind())
            states = torch.stack(after).unbind(2)
        for (parent, label), output, state in zip(pairs, outputs[:, 0].unbind(), states, strict=True):
            parent.after[label] = Prediction(output, state)
