"""Two kinds of exercise: work out a value, or write a function."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from html import escape
from numbers import Real
from textwrap import shorten
from typing import Any, Literal

import torch

_LOOKS = {"right": ("✓", "#009E73"), "wrong": ("✗", "#D55E00"), "open": ("○", "#999999")}


@dataclass(frozen=True, repr=False)
class Verdict:
    status: Literal["right", "wrong", "open"]
    message: str

    def __bool__(self) -> bool:
        """So that a grader's cell can `assert check(...)`."""
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{_LOOKS[self.status][0]} {self.message}"

    def _repr_html_(self) -> str:
        style = f"border-left: 4px solid {_LOOKS[self.status][1]}; padding: 4px 10px"
        return f'<div class="tex2jax_ignore" style="{style}">{escape(repr(self))}</div>'


_OPEN, _RIGHT = Verdict("open", "Not answered yet."), Verdict("right", "Right.")


@dataclass(frozen=True)
class Value:
    """`mistakes` are likely wrong numbers, each with what lies behind it. Any other gets the `hint`."""

    truth: Callable[[], float]
    mistakes: Mapping[float, str]
    hint: str
    tolerance: float = 1e-3

    def judge(self, answer: Any) -> Verdict:
        if answer is ... or answer is None:
            return _OPEN
        number = answer.item() if isinstance(answer, torch.Tensor) and answer.numel() == 1 else answer
        if not isinstance(number, Real):
            return Verdict("wrong", f"The answer is one number, not a {type(answer).__name__}.")
        if abs(float(number) - self.truth()) <= self.tolerance:
            return _RIGHT
        causes = (
            cause for wrong, cause in self.mistakes.items() if abs(float(number) - wrong) <= self.tolerance
        )
        return Verdict("wrong", next(causes, self.hint))


@dataclass(frozen=True)
class Function:
    """An answer must agree with `truth` on the `cases`. `mistakes` are likely wrong functions, by cause."""

    truth: Callable[..., Any]
    cases: Sequence[tuple[Any, ...]]
    mistakes: Mapping[str, Callable[..., Any]]

    def judge(self, answer: Any) -> Verdict:
        if not callable(answer):
            return (
                _OPEN if answer is ... else Verdict("wrong", "Give the function itself, without calling it.")
            )
        results = []
        for case in self.cases:
            try:
                results.append(answer(*deepcopy(case)))
            except NotImplementedError:
                return _OPEN
            except Exception as error:  # the student's code may fail in any way
                return Verdict("wrong", f"For {_short(case)} it raised {type(error).__name__}: {error}")
        if all(result is None or result is ... for result in results):
            return _OPEN
        wrong = [
            (case, got)
            for case, got in zip(self.cases, results, strict=True)
            if not _same(got, self.truth(*case))
        ]
        if not wrong:
            return _RIGHT
        for cause, mistake in self.mistakes.items():
            if all(_same(got, mistake(*case)) for case, got in zip(self.cases, results, strict=True)):
                return Verdict("wrong", cause)
        case, got = wrong[0]
        return Verdict(
            "wrong",
            f"For {_short(case)} it gives {_short(got)}, and should give {_short(self.truth(*case))}.",
        )


def _same(one: Any, other: Any) -> bool:
    try:
        one, other = (torch.as_tensor(each).detach().double().cpu() for each in (one, other))
    except (TypeError, ValueError, RuntimeError):
        return False
    return one.shape == other.shape and torch.allclose(one, other, atol=1e-4)


def _short(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_short, value))
    if isinstance(value, torch.Tensor):
        small = value.numel() <= 25
        return (
            str(value.detach().double().round(decimals=3).tolist())
            if small
            else f"a tensor of shape {list(value.shape)}"
        )
    return shorten(repr(value), 120)
