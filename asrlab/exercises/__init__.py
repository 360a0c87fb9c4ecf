"""The checks behind the course's exercises. The worked solutions are in the notebooks themselves."""

from typing import Any

from asrlab.exercises import (
    attention,
    classical,
    designs,
    foundations,
    many_voices,
    practice,
    strategies,
    streaming,
)
from asrlab.exercises.kinds import Function, Value, Verdict

EXERCISES: dict[str, Value | Function] = (
    foundations.EXERCISES
    | attention.EXERCISES
    | streaming.EXERCISES
    | practice.EXERCISES
    | classical.EXERCISES
    | designs.EXERCISES
    | strategies.EXERCISES
    | many_voices.EXERCISES
)


def check(name: str, answer: Any) -> Verdict:
    """Say whether an answer is right and, if not, what seems to be wrong. It never stops a notebook."""
    if name not in EXERCISES:
        raise ValueError(f"there is no exercise called {name!r}")
    return EXERCISES[name].judge(answer)


__all__ = ["EXERCISES", "Verdict", "check"]
