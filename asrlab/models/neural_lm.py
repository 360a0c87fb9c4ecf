"""A neural language model over a recogniser's tokens: a transducer's predictor with no joiner."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from asrlab.blocks import EncoderConfig
from asrlab.corpora import Characters, Subwords
from asrlab.models.decoder import after_start
from asrlab.models.heads import TransducerConfig
from asrlab.models.predictions import Predictions
from asrlab.models.transducer import make_predictor
from asrlab.search import Hypothesis, Scorer, Scores
from asrlab.search.hypothesis import Array
from asrlab.settings import check_fields

_LEFT = 48  # earlier tokens that each Transformer layer sees
_AT_ONCE = 64  # sentences


@dataclass(frozen=True)
class NeuralLmConfig:
    kind: Literal["lstm", "transformer"]
    symbols: tuple[str, ...]
    merges: tuple[str, ...]
    width: int
    layers: int

    def __post_init__(self) -> None:
        check_fields(self)


class NeuralLm(nn.Module):
    """Class 0 is the start going in and the end coming out. The last stands for any letter that it lacks."""

    def __init__(self, config: NeuralLmConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.config = config
        self.tokens = Subwords(config.symbols, config.merges) if config.merges else Characters(config.symbols)
        classes, width = len(self.tokens) + 1, config.width
        left, embedding = (None, min(width, 64)) if config.kind == "lstm" else (_LEFT, width)
        sizes = TransducerConfig(config.kind, config.layers, width, embedding, left, joiner=classes)
        self.network = make_predictor(sizes, EncoderConfig(dropout=dropout), classes)
        self.eval()

    def forward(self, labels: Tensor, lengths: Tensor) -> Tensor:
        """[B]: the log-probability of the sentences [B, U], with their ends."""
        places = torch.arange(labels.shape[1] + 1, device=labels.device)
        targets = F.pad(labels, (0, 1)).where(places < lengths[:, None], 0)
        logits = self.network(after_start(labels))[0]
        losses = F.cross_entropy(logits.mT, targets, reduction="none")
        return -losses.where(places <= lengths[:, None], 0).sum(1)

    @torch.no_grad()
    def totals(self, sentences: Sequence[Sequence[int]]) -> Array:
        """`forward` for lists of classes."""
        device, found = self.network.output.weight.device, [torch.zeros(0)]
        for first in range(0, len(sentences), _AT_ONCE):
            rows = [torch.tensor(one, dtype=torch.int64) for one in sentences[first : first + _AT_ONCE]]
            lengths = torch.tensor(list(map(len, rows)), device=device)
            found.append(self(pad_sequence(rows, batch_first=True).to(device), lengths).cpu())
        return torch.cat(found).double().numpy()

    def score(self, sentence: str) -> float:
        return float(self.totals([self.encode(sentence)])[0])

    def perplexity(self, sentences: Iterable[str]) -> float:
        """For each token and sentence end."""
        encoded = sorted(map(self.encode, sentences), key=len)
        return math.exp(-self.totals(encoded).sum() / sum(len(one) + 1 for one in encoded))

    def encode(self, text: str) -> list[int]:
        return self.tokens.encode(text) if self.config.merges else self.classes_of(text)

    def classes_of(self, symbols: Iterable[str]) -> list[int]:
        known = {symbol: index for index, symbol in enumerate(self.tokens.symbols, start=1)}
        return [known.get(symbol, len(self.tokens)) for symbol in symbols]

    def scorer(self, tokens: Characters | Subwords) -> "NeuralScorer":
        """For a search that writes these tokens."""
        if tokens != self.tokens and not (isinstance(tokens, Characters) and not self.config.merges):
            raise ValueError("this language model's tokens are not the recogniser's; train it for that model")
        return NeuralScorer(self, np.array([0, *self.classes_of(tokens.symbols)]))

    @property
    def fingerprint(self) -> str:
        weights = (weight.numpy(force=True).tobytes() for weight in self.state_dict().values())
        return hashlib.sha256(b"".join([repr(self.config).encode(), *weights])).hexdigest()[:12]

    def __repr__(self) -> str:
        return f"NeuralLm({self.config.kind}, {sum(map(Tensor.numel, self.parameters())):,} parameters)"


class NeuralScorer(Scorer):
    """`classes` [V] has the model's class for each of the search's tokens."""

    name = "lm"

    def __init__(self, model: NeuralLm, classes: Array) -> None:
        self.model, self.classes = model, classes
        self.predict = Predictions(
            model.network, lambda logits: logits.log_softmax(-1).numpy(force=True)[:, classes]
        )

    @torch.no_grad()
    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        lasts = self.classes[[one.last for one in hypotheses]].tolist()
        found = self.predict([one.states.get(self.name) for one in hypotheses], lasts)
        return Scores(np.stack([one.output for one in found]), found)

    def totals(self, hypotheses: Sequence[Hypothesis]) -> Array:
        return self.model.totals([self.classes[list(one.tokens)].tolist() for one in hypotheses])
