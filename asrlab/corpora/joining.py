"""Longer utterances from shorter ones. A window of seconds shows nothing on clips that fit inside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from asrlab.audio import SAMPLE_RATE, write_wav
from asrlab.corpora.records import Corpus, Utterance, Word
from asrlab.corpora.sounds import read_sounds

Group = list[tuple[Utterance, np.ndarray]]


def join_speakers(corpus: Corpus, seconds: float, folder: Path) -> Corpus:
    """Within each part, a speaker's short utterances end to end until they last `seconds`.

    One that is long enough stays as it is, and what is left over joins the speaker's last group. Only a
    speaker with too little short speech keeps a shorter one. The new audio goes in `folder`.
    """
    parts = {}
    for part, utterances in corpus.parts.items():
        by_speaker: dict[str, list[Utterance]] = {}
        for utterance in utterances:
            by_speaker.setdefault(utterance.speaker, []).append(utterance)
        groups = (group for own in by_speaker.values() for group in _groups(own, seconds * SAMPLE_RATE))
        parts[part] = tuple(_joined(group, folder / f"{part}-{n}.wav") for n, group in enumerate(groups))
    return corpus.with_parts(parts)


def _groups(utterances: Sequence[Utterance], least: float) -> Iterator[Group]:
    full: Group = []
    filling: Group = []
    for index, sound in read_sounds([utterance.clip for utterance in utterances]):
        utterance, samples = utterances[index], sound.numpy()
        if len(samples) >= least:
            yield [(utterance, samples)]
            continue
        filling.append((utterance, samples))
        if sum(len(each) for _, each in filling) >= least:
            if full:
                yield full
            full, filling = filling, []
    if full or filling:
        yield full + filling


def _joined(group: Group, path: Path) -> Utterance:
    if len(group) == 1:
        return group[0][0]
    words, start = [], 0.0
    for utterance, samples in group:
        words += [Word(word.text, start + word.start, start + word.end) for word in utterance.words]
        start += len(samples) / SAMPLE_RATE
    write_wav(path, np.concatenate([samples for _, samples in group]))
    all_timed = all(utterance.words or not utterance.text for utterance, _ in group)
    text = " ".join(utterance.text for utterance, _ in group if utterance.text)
    return Utterance(path, text, group[0][0].speaker, tuple(words) if all_timed else ())
