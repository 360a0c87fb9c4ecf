"""Byte-pair subwords."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

_UNKNOWN = "<unk>"


@dataclass(frozen=True)
class Subwords:
    """Used as `Characters` is: index 0 is the blank. A piece that begins a word begins with "▁".

    `merges` are the pairs of pieces that encoding joins, in order, each as "left right".
    """

    symbols: tuple[str, ...]
    merges: tuple[str, ...]

    @classmethod
    def from_texts(cls, texts: Iterable[str], size: int) -> Self:
        """`size` pieces: the characters, then the commonest pairs. Fewer if every word is whole by then."""
        from tokenizers import Tokenizer, models, trainers

        learner, words = Tokenizer(models.BPE()), ("▁" + word for text in texts for word in text.split())
        learner.train_from_iterator(words, trainers.BpeTrainer(vocab_size=size, show_progress=False))
        learned = json.loads(learner.to_str())["model"]
        if not learned["merges"]:
            raise ValueError(
                f"{size} subwords are too few: the characters alone take {len(learned['vocab'])}"
            )
        return cls(
            tuple(sorted(learned["vocab"], key=learned["vocab"].get)), tuple(map(" ".join, learned["merges"]))
        )

    def __len__(self) -> int:
        return len(self.symbols) + 1

    def encode(self, text: str) -> list[int]:
        if unknown := sorted(set(text) - {" ", *self.symbols}):
            raise ValueError(f"the character {unknown[0]!r} in {text!r} is not in the alphabet")
        return [token.id for word in text.split() for token in self._model.tokenize("▁" + word)]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, with a space before each word."""
        return (
            "".join(self.symbols[index - 1] for index in ids if index).replace("▁", " ").replace(_UNKNOWN, "")
        )

    @cached_property
    def _model(self) -> Any:
        from tokenizers.models import BPE

        pairs = [(left, right) for left, right in map(str.split, self.merges)]
        return BPE({symbol: index for index, symbol in enumerate(self.symbols, start=1)}, pairs)
