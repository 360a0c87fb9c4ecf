"""Is a difference in error rate more than noise? Both the seed and the choice of test utterances are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    """An estimate with its 95% limits, which are NaN if the noise cannot be measured."""

    mean: float
    low: float
    high: float


def paired_interval(differences: ArrayLike, lengths: ArrayLike) -> Interval:
    """For the difference between two pooled error rates, scored on the same utterances under the same seeds.

    Args:
        differences: [seeds, utterances], one system's errors minus the other's.
        lengths: [utterances], in words or characters.

    Seeds and utterances are crossed random effects. A bootstrap would be far too sure of three seeds, so
    this takes the analysis of variance, and Student's t with Satterthwaite's degrees of freedom.
    With one utterance, it is the paired t interval over seeds.
    """
    from scipy.special import stdtrit  # a slow import, which transcribing does without

    table, lengths = np.asarray(differences, float), np.asarray(lengths, float)
    seeds, utterances = table.shape
    if not seeds or not lengths.sum():
        return Interval(math.nan, math.nan, math.nan)
    mean = float(table.mean(0).sum() / lengths.sum())
    if seeds < 2:
        return Interval(mean, math.nan, math.nan)

    # How far each cell moves the ratio; they average to 0.
    pulls = (table - mean * lengths) / lengths.mean()
    by_seed, by_utterance = pulls.mean(1, keepdims=True), pulls.mean(0)
    free = np.maximum([seeds - 1, utterances - 1, (seeds - 1) * (utterances - 1)], 1)
    squares = [np.mean(part**2) for part in (by_seed, by_utterance, pulls - by_seed - by_utterance)] / free
    # The first two each hold the third. Neither effect may come out below zero.
    squares[2] = -squares.min()
    if (variance := squares.sum()) <= 0:
        return Interval(mean, mean, mean)
    freedom = max(variance**2 / (squares**2 / free).sum(), min(seeds, utterances) - 1)
    reach = float(stdtrit(freedom, 0.975) * math.sqrt(variance))
    return Interval(mean, mean - reach, mean + reach)
