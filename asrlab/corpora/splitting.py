"""Holding out development and test parts where a corpus has none."""

import numpy as np

from asrlab.corpora.records import Corpus, Utterance


def with_held_out_parts(corpus: Corpus, share: float = 0.1, seed: int = 0) -> Corpus:
    """The corpus with train, dev and test parts. Each that is missing takes about `share` of the first.

    Whole speakers move, if there are enough of them; otherwise single utterances.
    """
    if not 0 < share < 0.5 or seed < 0:
        raise ValueError(
            f"the share must be between 0 and 0.5 and the seed 0 or more, not {share} and {seed}"
        )
    utterances = corpus.for_training
    missing = [part for part in ("test", "dev") if part not in corpus.parts]
    by_speaker = len({one.speaker for one in utterances if one.speaker}) > len(missing)
    groups: dict[object, list[Utterance]] = {}
    for one in utterances:
        groups.setdefault(one.speaker if by_speaker and one.speaker else one.clip, []).append(one)
    if len(groups) <= len(missing):
        raise ValueError(f"{corpus.name}: too few recordings to hold out a {' and a '.join(missing)} part")

    listed = list(groups.values())
    waiting = [listed[index] for index in np.random.default_rng(seed).permutation(len(listed))]
    # A group that would take over the part goes last, and so stays in training if it can.
    waiting.sort(
        key=lambda group: len(group) if len(group) > 2 * share * len(utterances) else 0, reverse=True
    )
    held: dict[str, tuple[Utterance, ...]] = {}
    for done, part in enumerate(missing):
        taken = list(waiting.pop())
        while (
            len(taken) + len(waiting[-1]) / 2 < share * len(utterances) and len(waiting) > len(missing) - done
        ):
            taken += waiting.pop()
        held[part] = tuple(taken)
    moved = {one for part in held.values() for one in part}
    rest = [one for one in utterances if one not in moved]
    return corpus.with_parts({"train": rest, "dev": corpus.dev, "test": corpus.test, **held})
