import pytest

from asrlab.corpora import Word
from asrlab.metrics import Delays, word_delays


def test_only_words_heard_right_count():
    said = [Word(text, n, n + 0.5) for n, text in enumerate(["a", "b", "c", "d", "e"])]
    delays = word_delays(said, "oh a b see d", [0.1, 0.7, 1.4, 2.9, 4.5])
    assert list(delays) == pytest.approx([0.2, -0.1, 1.0])
    assert list(word_delays([], "a", [1.0])) == list(word_delays(said, "", [])) == []


def test_the_summary_names_its_reference():
    delays = Delays(tuple(n / 100 for n in range(101)), "a stopwatch")
    assert (delays.median, delays.p90) == pytest.approx((0.5, 0.9))
    assert (
        str(delays) == "500 ms in the median, 900 ms at the 90th percentile (101 words, against a stopwatch)"
    )
