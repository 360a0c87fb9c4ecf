"""What a corpus holds, and everything that is wrong with it."""

import hashlib
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from asrlab.corpora.records import MAX_SECONDS, Corpus, Utterance
from asrlab.corpora.sounds import by_recording, sounds_or_errors
from asrlab.corpora.tokens import Characters, frames_needed

_FRAME = 0.04  # seconds, in most presets


@dataclass(frozen=True)
class PartSummary:
    """`speakers` is 0 where the corpus names none."""

    utterances: int
    hours: float
    speakers: int


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as a table. The problems, a line each, are counted there and listed in `problems`.

    `seconds` follows `Corpus.utterances`, with None for audio that could not be read.
    `shared_speakers` counts, for two parts, the speakers who are in both.
    """

    name: str
    parts: dict[str, PartSummary]
    seconds: tuple[float | None, ...]
    vocabulary_size: int
    alphabet: str
    shared_speakers: dict[tuple[str, str], int]
    problems: tuple[str, ...]

    def __repr__(self) -> str:
        width = max(len(self.name), len("unsplit"))
        lines = [f"{self.name:{width}}  utterances    hours  speakers"]
        for name, part in self.parts.items():
            lines.append(
                f"{name:{width}}  {part.utterances:10,}  {part.hours:7.2f}  {part.speakers or '?':>8}"
            )
        if known := [length for length in self.seconds if length is not None]:
            lines.append(
                f"lengths: {min(known):.1f} to {max(known):.1f} s, median {statistics.median(known):.1f} s"
            )
        lines.append(f"vocabulary: {self.vocabulary_size:,} words")
        more = "…" * (len(self.alphabet) > 200)
        lines.append(f"alphabet: {len(self.alphabet):,} characters, {self.alphabet[:200]!r}{more}")
        lines += [
            f"speakers in both {a} and {b}: {count:,}" for (a, b), count in self.shared_speakers.items()
        ]
        lines.append(f"problems: {len(self.problems) or 'none'}")
        return "\n".join(lines)


class _Sound(NamedTuple):
    seconds: float
    digest: bytes
    signature: Any


def summarise(corpus: Corpus) -> Summary:
    """Decodes every recording as training would, so a corpus without problems will not fail halfway."""
    utterances, sounds = corpus.utterances, _read_all(corpus.utterances, signed=len(corpus.parts) > 1)
    parts = [name for name, part in corpus.parts.items() for _ in part]
    seconds = tuple(sound.seconds if isinstance(sound, _Sound) else None for sound in sounds)
    speakers = {name: {one.speaker for one in part} - {""} for name, part in corpus.parts.items()}
    hours = dict.fromkeys(corpus.parts, 0.0)
    for name, length in zip(parts, seconds, strict=True):
        hours[name] += (length or 0) / 3600
    problems = (
        *corpus.left_out,
        *_problems(utterances, parts, sounds),
        *_overlaps(utterances, parts, sounds),
    )
    return Summary(
        corpus.name,
        {
            name: PartSummary(len(part), hours[name], len(speakers[name]))
            for name, part in corpus.parts.items()
        },
        seconds,
        len({word for one in utterances for word in one.text.split()}),
        "".join(Characters.from_texts(one.text for one in utterances).symbols),
        {(a, b): len(both) for a, b in combinations(speakers, 2) if (both := speakers[a] & speakers[b])},
        tuple(dict.fromkeys(problems)),
    )


def _read_all(utterances: Sequence[Utterance], signed: bool) -> list[_Sound | str]:
    """For each, what it holds or why it cannot be read."""
    # Imported here, as loading a corpus needs neither torch nor FFmpeg.
    from tqdm import tqdm

    from asrlab.audio import SAMPLE_RATE, log_mel
    from asrlab.audio.signatures import signature

    sounds: list[_Sound | str] = [""] * len(utterances)
    found = sounds_or_errors([one.clip for one in utterances])
    for index, wave in tqdm(found, "Reading audio", len(utterances), leave=False, disable=None, delay=1):
        if isinstance(wave, Exception):
            sounds[index] = str(wave)
        else:
            digest = hashlib.sha256(wave.numpy().data).digest()
            sounds[index] = _Sound(
                len(wave) / SAMPLE_RATE, digest, signature(log_mel(wave)) if signed else None
            )
    return sounds


def _problems(utterances: Sequence[Utterance], parts: list[str], sounds: list[_Sound | str]) -> Iterator[str]:
    first_seen: dict[bytes, str] = {}
    for one, part, sound in zip(utterances, parts, sounds, strict=True):
        if not one.text.strip():
            yield f"{one.clip}: the transcript is empty"
        if isinstance(sound, str):
            yield sound
            continue
        place = str(one.clip) if part == "unsplit" else f"{one.clip} ({part})"
        if sound.digest in first_seen:
            yield f"{place}: a duplicate of {first_seen[sound.digest]}"
        first_seen.setdefault(sound.digest, place)
        needed = frames_needed(one.text)[-1]
        if needed > (frames := int(sound.seconds / _FRAME)):
            yield f"{one.clip}: more characters than frames; CTC needs {needed} of 40 ms, and it has {frames}"
        if sound.seconds > MAX_SECONDS and part in ("train", "unsplit"):
            yield f"{one.clip}: {sound.seconds:.0f} s is past training's limit of {MAX_SECONDS} s"


def _overlaps(utterances: Sequence[Utterance], parts: list[str], sounds: list[_Sound | str]) -> Iterator[str]:
    """Between parts, short of exact duplicates: copies in another form, and segments that share time."""
    if len(set(parts)) < 2:
        return
    import numpy as np

    from asrlab.audio.signatures import among

    read = {index: sound for index, sound in enumerate(sounds) if isinstance(sound, _Sound)}
    by_part = {name: [index for index in read if parts[index] == name] for name in dict.fromkeys(parts)}
    for earlier, later in combinations([name for name in by_part if by_part[name]], 2):
        exact = {read[index].digest for index in by_part[earlier]}
        own, known = (
            np.stack([read[index].signature for index in by_part[name]]) for name in (later, earlier)
        )
        for index, is_copy in zip(by_part[later], among(own, known), strict=True):
            if is_copy and read[index].digest not in exact:
                yield f"{utterances[index].clip} ({later}): it sounds like a copy of a recording in {earlier}"

    for indices in by_recording([one.clip for one in utterances]).values():
        reach: dict[str, float] = {}  # how far each part's segments have come
        for index in sorted(filter(read.__contains__, indices), key=lambda index: utterances[index].start):
            one, part = utterances[index], parts[index]
            for other in (name for name, end in reach.items() if name != part and one.start < end - 0.05):
                if one.clip.is_segment:
                    yield f"{one.clip} ({part}): it overlaps a segment in {other}"
            reach[part] = max(reach.get(part, 0), one.start + read[index].seconds)
