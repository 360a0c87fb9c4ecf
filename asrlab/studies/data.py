"""The speech that a study runs on, and the hash by which its runs are keyed."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from asrlab.corpora import (
    Corpus,
    Utterance,
    Word,
    normalise,
    with_held_out_parts,
)
from asrlab.corpora.joining import join_speakers
from asrlab.corpora.sounds import hash_clips
from asrlab.files import read_json, write_atomically
from asrlab.models.voices import repeated_speakers
from asrlab.presets import force_aligned
from asrlab.studies.values import Variant

_UNMIXED = {"first language": slice(1), "second language": slice(1, 2), "both languages": slice(2)}


@dataclass(frozen=True)
class Data:
    corpus: Corpus  # with train, dev and test parts
    key: str
    unlabelled: tuple[Utterance, ...] = ()
    withheld: tuple[Utterance, ...] = ()  # the same speech with its transcripts, if they are known
    text: tuple[str, ...] = ()
    other: "Data | None" = None  # to transfer from
    unmixed: tuple[tuple[Utterance, ...], ...] = ()  # of each of two languages, where the corpus mixes them

    def speech(self, kind: str) -> list[Corpus]:
        """What a `Lineage` with this `speech` trains on."""
        if kind == "other" and self.other:
            return [self.other.corpus]
        if kind in _UNMIXED:
            return [Corpus(self.corpus.name, own) for own in self.unmixed[_UNMIXED[kind]]]
        return [self.corpus, *[Corpus("withheld", self.withheld)] * (kind == "all")]

    def lacks(self, variant: Variant) -> str:
        """What the variant needs and is not here, if anything."""
        for run in variant.runs:
            if run.lineage.speech == "other" and not self.other:
                return "a corpus to transfer from"
            if run.lineage.speech == "all" and not self.withheld:
                return "the unlabelled speech's transcripts"
            if run.lineage.speech in _UNMIXED and not self.unmixed:
                return "a study that mixes languages"
            if (run.preset.needs_language or run.lineage.speech == "each language") and not all(
                one.language for one in self.corpus.utterances
            ):
                return "each utterance's language"
            strategy = run.preset.recipe.strategy
            if (run.lineage.labeller or strategy.self_training) and not self.unlabelled:
                return "unlabelled speech"
            if (strategy.centre or strategy.speaker_variance) and not repeated_speakers(self.corpus.train):
                return "two named speakers"
        return ""


def portable(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    """A worker may have another working directory."""
    return tuple(replace(one, audio=one.audio.absolute(), text=normalise(one.text)) for one in utterances)


def short_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def prepare(corpus: Corpus, seconds: float, folder: Path, timed: bool = False) -> Data:
    """With `seconds`, all scoring is on joined utterances, whose audio goes in `folder`.

    Training keeps the short ones beside them, twice: on long ones alone, CTC is very slow to align.
    If `timed`, utterances get word times, which are noted there too.
    """
    parts = with_held_out_parts(corpus).parts
    corpus = corpus.with_parts({name: portable(part) for name, part in parts.items()})
    content = {
        name: [
            (sound.hex(), one.text, one.speaker, repr(one.words) + one.language)
            for one, sound in zip(part, hash_clips([one.clip for one in part]), strict=True)
        ]
        for name, part in corpus.parts.items()
    }
    key = short_hash([content, float(seconds)])
    if timed:
        corpus = _aligned_once(corpus, folder / key)
        key = hashlib.sha256(f"{key} timed".encode()).hexdigest()[:12]
    if not seconds:
        return Data(corpus, key)
    joined = _joined_once(corpus, seconds, folder / key)
    long = set(joined.train)
    short = tuple(one for one in corpus.train if one not in long)
    return Data(replace(joined, train=joined.train + 2 * short), key)


def _aligned_once(corpus: Corpus, folder: Path) -> Corpus:
    folder.mkdir(parents=True, exist_ok=True)
    note = folder / "words.json"
    with FileLock(folder / ".lock"):
        if not note.exists():
            parts = force_aligned(corpus).parts
            words = {name: [list(map(asdict, one.words)) for one in part] for name, part in parts.items()}
            write_atomically(note, json.dumps(words).encode())
    return corpus.with_parts(
        {
            name: [
                replace(one, words=tuple(Word(**word) for word in words))
                for one, words in zip(corpus.parts[name], noted, strict=True)
            ]
            for name, noted in read_json(note).items()
        }
    )


def _joined_once(corpus: Corpus, seconds: float, folder: Path) -> Corpus:
    """Joining decodes the whole corpus, so it is noted down: a new utterance in full, an old one by place."""
    folder.mkdir(parents=True, exist_ok=True)
    originals, note = corpus.utterances, folder / "parts.json"
    with FileLock(folder / ".lock"):
        if not note.exists():
            places = {one: place for place, one in enumerate(originals)}
            parts = {
                name: [places.get(one, asdict(one) | {"audio": one.audio.name}) for one in part]
                for name, part in join_speakers(corpus, seconds, folder).parts.items()
            }
            write_atomically(note, json.dumps(parts).encode())

    def utterance(noted: int | dict[str, Any]) -> Utterance:
        if isinstance(noted, int):
            return originals[noted]
        words = tuple(Word(**word) for word in noted["words"])
        return Utterance(folder / noted["audio"], noted["text"], noted["speaker"], words)

    return corpus.with_parts({name: map(utterance, part) for name, part in read_json(note).items()})
