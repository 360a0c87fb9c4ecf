from pathlib import Path

import numpy as np
import pytest

from asrlab.corpora import Corpus, Utterance, with_held_out_parts


def spoken_by(speakers):
    return tuple(Utterance(Path(f"{n}.wav"), "a", speaker) for n, speaker in enumerate(speakers))


@pytest.mark.parametrize("seed", range(30))
def test_every_utterance_lands_in_one_part_and_speakers_stay_whole(seed):
    random = np.random.default_rng(seed)
    speakers = [str(n) for n in random.zipf(1.5, random.integers(3, 300))]
    split = with_held_out_parts(Corpus("c", unsplit=spoken_by(speakers)), seed=seed)
    assert list(split.parts) == ["train", "dev", "test"]
    assert sorted(split.utterances, key=str) == sorted(spoken_by(speakers), key=str)
    if len(set(speakers)) > 2:
        assert sum(len({one.speaker for one in part}) for part in split.parts.values()) == len(set(speakers))
    assert len(split.train) >= len(speakers) / 3


def test_parts_that_exist_are_kept():
    said = spoken_by([""] * 110)
    split = with_held_out_parts(Corpus("c", train=said[:100], test=said[100:]))
    assert split.test == said[100:] and len(split.dev) == 10
    assert with_held_out_parts(split) == split
    with pytest.raises(ValueError, match="too few recordings"):
        with_held_out_parts(Corpus("c", unsplit=said[:2]))
