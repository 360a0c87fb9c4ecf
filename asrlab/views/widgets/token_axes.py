"""Axes whose cells are tokens."""

from collections.abc import Sequence

from asrlab.models import Recogniser
from asrlab.views.widgets.scene import Axis, Ticks

_MOST_NAMES = 36


def token_ticks(model: Recogniser, tokens: Sequence[int], first: float, gap: float = 1) -> Ticks:
    """A name for each token, `gap` apart from `first` on; or for each word, if that would be too many."""
    pieces = [(first + gap * n, model.tokens.decode([token])) for n, token in enumerate(tokens)]
    if len(pieces) <= _MOST_NAMES:
        return [(place, piece.replace(" ", "␣")) for place, piece in pieces]
    words: list[list[tuple[float, str]]] = []
    for place, piece in pieces:
        words += [[]] * (not words or piece.startswith(" "))
        words[-1].append((place, piece))
    return [(word[len(word) // 2][0], "".join(piece for _, piece in word).strip()) for word in words]


def token_axis(model: Recogniser, tokens: Sequence[int], read: bool = False) -> Axis:
    """A decoder's steps from the top down, or with `read`, its inputs from left to right."""
    steps = len(tokens) + 1
    if read:
        return Axis("token read (▸ starts)", 0, steps, [(0.5, "▸"), *token_ticks(model, tokens, 1.5)])
    return Axis("token written (∎ ends)", steps, 0, [*token_ticks(model, tokens, 0.5), (steps - 0.5, "∎")])
