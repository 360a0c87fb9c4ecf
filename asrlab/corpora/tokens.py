"""Text to the integers that a model predicts, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self


@dataclass(frozen=True)
class Characters:
    """One token a character. Index 0 is the blank, so `symbols[i]` has index `i + 1`."""

    symbols: tuple[str, ...]

    def __post_init__(self) -> None:
        for symbol in self.symbols:
            if not isinstance(symbol, str) or len(symbol) != 1:
                raise ValueError(f"the symbol {symbol!r} is not one character")
        for index, symbol in enumerate(self.symbols, start=1):
            if self._indices[symbol] != index:
                raise ValueError(f"the symbol {symbol!r} is listed twice")

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        """The characters that occur in `texts`, in Unicode order."""
        return cls(tuple(sorted(set("".join(texts)))))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols, start=1)}

    def __len__(self) -> int:
        """The number of classes, the blank included."""
        return len(self.symbols) + 1

    def encode(self, text: str) -> list[int]:
        """An index for each character of `text`."""
        try:
            return [self._indices[character] for character in text]
        except KeyError as error:
            raise ValueError(f"the character {error.args[0]!r} in {text!r} is not in the alphabet") from None

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`. Blanks spell nothing; repeats are kept, as merging them is CTC's job."""
        spellings = ("", *self.symbols)
        characters = []
        for index in ids:
            if not 0 <= index < len(spellings):
                raise ValueError(f"the token {index} is outside 0 to {len(spellings) - 1}")
            characters.append(spellings[index])
        return "".join(characters)


def frames_needed(tokens: Sequence[object]) -> list[int]:
    """The fewest frames in which CTC writes the first 0, 1, 2… tokens. A blank must part each repeat."""
    return list(accumulate((1 + (a == b) for a, b in pairwise([None, *tokens])), initial=0))
