"""Error rates for several speakers, when nothing says which transcript is whose."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from asrlab.metrics.errors import ErrorRate, Unit, error_rate


def best_pairing(said: Sequence[str], heard: Sequence[str], unit: Unit = "word") -> list[tuple[str, str]]:
    """Each speaker's text beside a hypothesis, in the way with the fewest errors. A spare one gets ""."""
    size = max(len(said), len(heard), 1)
    said, heard = ([*texts, *[""] * (size - len(texts))] for texts in (said, heard))
    if size == 1:
        return [(said[0], heard[0])]
    from scipy.optimize import linear_sum_assignment  # a slow import

    costs = [error_rate([one] * size, heard, unit).utterance_errors for one in said]
    return [(said[row], heard[column]) for row, column in zip(*linear_sum_assignment(costs), strict=True)]


def speaker_error_rate(
    references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]], unit: Unit = "word"
) -> ErrorRate:
    """The permutation-minimum rate, or cpWER. Each recording has a list, with all that one speaker said.

    A word given to the wrong speaker counts twice: missing there, and added here.
    """
    if any(isinstance(texts, str) for texts in (*references, *hypotheses)):
        raise ValueError("each recording needs a list of texts, one for each speaker")
    if len(references) != len(hypotheses):
        raise ValueError(
            f"the counts of references ({len(references)}) and hypotheses ({len(hypotheses)}) differ"
        )
    paired = [best_pairing(*both, unit) for both in zip(references, hypotheses, strict=True)]
    said, heard = ([pair[side] for pairs in paired for pair in pairs] for side in (0, 1))
    rate = error_rate(said, heard, unit)
    errors, lengths = iter(rate.utterance_errors), iter(rate.utterance_lengths)
    return replace(
        rate,
        utterance_errors=tuple(sum(islice(errors, len(pairs))) for pairs in paired),
        utterance_lengths=tuple(sum(islice(lengths, len(pairs))) for pairs in paired),
    )
