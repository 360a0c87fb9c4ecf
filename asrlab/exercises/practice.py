"""Exercises on scoring and serving: notebook 10."""

from itertools import accumulate

from asrlab.exercises.kinds import Function, Value
from asrlab.metrics import error_rate


def _waits(times: list[float], tick: float) -> list[float]:
    return list(accumulate(times, lambda before, own: max(0, before - tick) + own))


EXERCISES: dict[str, Value | Function] = {
    "pooled rate": Value(
        lambda: float(error_rate(["a b", "a b c d e f g h"], ["a", "a b c d e f g"])),
        {
            0.3125: "That is the mean of two rates, so a short utterance counts as much as a long one.",
            20: "Give it as a fraction, not in percent.",
        },
        "Add up the errors, and add up the words.",
    ),
    "streams held": Value(
        lambda: (400 - 280 - 10) / 0.5,
        {
            620: "That many keep up, but the budget is tighter than the tick.",
            780: "The look-ahead uses up most of the budget.",
            240: "A round takes 10 ms even with no streams.",
        },
        "What is left of the budget after the look-ahead?",
    ),
    "backlog": Function(
        _waits,
        [([100, 500, 100, 100], 320), ([400, 400, 400], 320)],
        {
            "A round that overruns makes the next one start late.": lambda times, tick: list(times),
            "Time saved cannot be banked, since the audio has not come yet.": lambda times, tick: list(
                accumulate(times, lambda before, own: before - tick + own)
            ),
        },
    ),
}
