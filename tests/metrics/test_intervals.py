import math

import numpy as np
import pytest
import scipy.stats

from asrlab.metrics import paired_interval


def test_with_one_utterance_it_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 5))
    expected = scipy.stats.ttest_rel(ours, theirs).confidence_interval()
    assert paired_interval((ours - theirs)[:, None], [1])[1:] == pytest.approx(tuple(expected))


def test_with_seeds_that_agree_it_is_the_t_interval_over_utterances():
    differences = np.random.default_rng(0).integers(-3, 4, 30)
    expected = scipy.stats.ttest_1samp(differences / 5, 0).confidence_interval()
    assert paired_interval([differences] * 3, [5] * 30)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("utterances", [26, 130])
@pytest.mark.parametrize(("by_seed", "by_utterance"), [(0, 0), (0.15, 0), (0, 0.6), (0.15, 0.6), (1, 0.3)])
def test_it_covers_the_truth_with_three_seeds(utterances, by_seed, by_utterance):
    random, covered = np.random.default_rng(1), []
    for _ in range(1000):
        lengths = random.integers(1, 12, utterances)
        rates = 0.15 * (1 + by_seed * random.uniform(-1, 1, (2, 3, 1)))
        rates = rates * (1 + by_utterance * random.uniform(-1, 1, (2, 1, utterances)))
        worse, better = random.poisson(lengths * rates * [[[1.2]], [[1]]])
        _, low, high = paired_interval(worse - better, lengths)
        covered.append(low <= 0.03 <= high)
    assert 0.91 < np.mean(covered) < 0.999


def test_one_seed_gives_an_estimate_and_no_limits():
    mean, low, high = paired_interval([[1, 0, 2]], [4, 2, 4])
    assert mean == pytest.approx(0.3) and math.isnan(low) and math.isnan(high)
