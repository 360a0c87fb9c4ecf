"""The transducer as a scorer."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from asrlab.models.predictions import Predictions
from asrlab.models.transducer import Transducer
from asrlab.search import FrameScorer, Hypothesis, Scores
from asrlab.stages import Frames


class TransducerScorer(FrameScorer):
    name = "transducer"

    def __init__(self, transducer: Transducer) -> None:
        self.transducer, self.stride = transducer, transducer.config.block
        self.topology = "rna" if transducer.config.monotonic else "rnnt"
        self.predict, self.frames = Predictions(transducer.predictor, torch.unbind), torch.zeros(0)

    def hear(self, frames: Frames) -> None:
        new = self.transducer.project(frames.values)
        self.frames = torch.cat([self.frames, new], dim=1) if self.frames.numel() else new
        self.lengths = frames.lengths

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        assert frame is not None
        parents = [one.states.get(self.name) for one in hypotheses]
        predictions = self.predict(parents, [one.last for one in hypotheses])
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
