"""A beam search, step by step."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from torch import Tensor

from asrlab.masks import Window
from asrlab.models.offline import encode_all
from asrlab.models.searches import Search, start_search
from asrlab.search import ByFrame, ByLabel, Hypothesis, Rescored
from asrlab.search.ctc_step import NEVER, add
from asrlab.search.loop import Loop
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser


class Entry(NamedTuple):
    """A hypothesis after a step. A merged one stayed, and was joined by paths from a shorter prefix."""

    hypothesis: Hypothesis
    fate: Literal["stayed", "grew", "merged", "ended"]
    parents: tuple[int, ...]  # places in the step before


def trace_beam(model: "Recogniser", wave: Tensor, context: Window, search: Search) -> list[list[Entry]]:
    """The empty start, the beam after each frame or label, and the final ranking."""
    search = search.with_a_beam()
    (frames,) = encode_all(model, [model.one_utterance(wave)], context)
    whole = start_search(model, search, Hypothesis())  # given a start, no kernel takes the loop's place
    loop, steps = whole, [[Entry(Hypothesis(), "stayed", ())]]
    while isinstance(loop, Rescored):
        loop = loop.first
    if not isinstance(loop, Loop):
        raise ValueError("a graph's search keeps states, not hypotheses; `TokenPassing.tokens` shows them")

    def note(beam: list[Hypothesis]) -> None:
        before = [entry.hypothesis for entry in steps[-1]]
        if not (isinstance(loop, ByLabel) and loop.done):
            steps.append([_explain(one, before, loop if isinstance(loop, ByFrame) else None) for one in beam])

    loop.watch = note
    (found,) = whole.push(Frames.of_one(frames))
    places = {entry.hypothesis.tokens: (place,) for place, entry in enumerate(steps[-1])}
    return [*steps, [Entry(one, "ended", places.get(one.tokens, ())) for one in found]]


def _explain(one: Hypothesis, before: list[Hypothesis], loop: ByFrame | None) -> Entry:
    sources = [place for place, old in enumerate(before) if one.tokens[: len(old.tokens)] == old.tokens]
    own, *shorter = sorted(sources, key=lambda place: -len(before[place].tokens))
    if loop is None or before[own].tokens != one.tokens:
        return Entry(one, "grew", (own,))
    old, acoustic = before[own], loop.scorers[0][1]
    frame = acoustic.score([old], loop.frame - 1).values[0]
    alone = old.scores.get(acoustic.name, 0.0) + frame[0]
    if acoustic.name == "ctc":
        alone = add(alone, old.states.get("ctc", (0.0, NEVER))[1] + frame[old.last])
    gained = shorter and one.scores[acoustic.name] > alone + 0.01
    return Entry(one, "merged", (own, shorter[0])) if gained else Entry(one, "stayed", (own,))
