"""The speech that a study runs on, and the hash by which its runs are keyed."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from asrlab.corpora import (
    Corpus,
    Source,
    Utterance,
    Word,
    load_corpus,
    load_unlabelled,
    normalise,
    with_held_out_parts,
)
from asrlab.corpora.joining import join_speakers
from asrlab.corpora.sounds import hash_clips
from asrlab.files import read_json, write_atomically
from asrlab.models.voices import repeated_speakers
from asrlab.presets import force_aligned
from asrlab.presets.language import sentences_in
from asrlab.studies.values import Study, Variant
from asrlab.training.examples import fingerprint


@dataclass(frozen=True)
class Data:
    corpus: Corpus  # with train, dev and test parts
    key: str
    unlabelled: tuple[Utterance, ...] = ()
    withheld: tuple[Utterance, ...] = ()  # the same speech with its transcripts, if they are known
    text: tuple[str, ...] = ()
    other: "Data | None" = None  # to transfer from

    def speech(self, kind: str) -> list[Corpus]:
        """What a `Lineage` with this `speech` trains on."""
        if kind == "other" and self.other:
            return [self.other.corpus]
        return [self.corpus, *[Corpus("withheld", self.withheld)] * (kind == "all")]

    def lacks(self, variant: Variant) -> str:
        """What the variant needs and is not here, if anything."""
        for run in variant.runs:
            if run.lineage.speech == "other" and not self.other:
                return "a corpus to transfer from"
            if run.lineage.speech == "all" and not self.withheld:
                return "the unlabelled speech's transcripts"
            strategy = run.preset.recipe.strategy
            if (run.lineage.labeller or strategy.self_training) and not self.unlabelled:
                return "unlabelled speech"
            if (strategy.centre or strategy.speaker_variance) and not repeated_speakers(self.corpus.train):
                return "two named speakers"
        return ""


class Extras(NamedTuple):
    """What a study may be given besides its corpus."""

    unlabelled: "Source | Sequence[Utterance] | None" = None
    text: "Iterable[str] | Source" = ()
    transfer_from: "Source | None" = None

    def check_use(self, studies: Sequence[Study]) -> None:
        runs = [run for study in studies for variant in study.variants for run in variant.runs]
        used = {
            "unlabelled": any(
                run.lineage.labeller or run.preset.recipe.strategy.hears_unlabelled for run in runs
            ),
            "text": any(run.preset.lm or run.preset.recipe.strategy.text_coding for run in runs),
            "transfer_from": any(run.lineage.speech == "other" for run in runs),
        }
        for name, given in self._replace(text=self.text or None)._asdict().items():
            if given is not None and not used[name]:
                raise ValueError(f"no variant here uses {name}")


def for_study(study: Study, corpus: Corpus, extras: Extras, folder: Path) -> Data:
    """No recording of the dev or test part is heard as unlabelled speech."""
    corpus, withheld, text = with_held_out_parts(corpus), tuple[Utterance, ...](), sentences_in(extras.text)
    unlabelled = () if extras.unlabelled is None else load_unlabelled(extras.unlabelled)
    if unlabelled:
        scored = {one.clip for one in _absolute((*corpus.dev, *corpus.test))}
        unlabelled = tuple(one for one in _absolute(unlabelled) if one.clip not in scored)
    elif study.scarce:
        labelled, withheld, unheard = withhold(_absolute(corpus.train))
        corpus, unlabelled = replace(corpus, train=labelled), load_unlabelled(withheld)
        text += [one.text for one in unheard]
    data = prepare(corpus, study.seconds, folder, study.timed)
    if unlabelled or text:
        more = [data.key, fingerprint([*unlabelled, *withheld]), [one.speaker for one in unlabelled], text]
        data = Data(data.corpus, _hash(more), unlabelled, withheld, tuple(text))
    if extras.transfer_from is None:
        return data
    other = load_corpus(extras.transfer_from)
    speech = _absolute(other.for_training)
    return replace(data, other=Data(Corpus(other.name, speech), fingerprint(speech)))


def withhold(utterances: Sequence[Utterance]) -> tuple[tuple[Utterance, ...], ...]:
    """A quarter, a half and a quarter: whole speakers if there are eight or more, else single utterances."""
    by_speaker = len({one.speaker for one in utterances}) >= 8
    groups = [one.speaker if by_speaker and one.speaker else one.clip for one in utterances]
    turns = {group: (0, 1, 2, 1)[n % 4] for n, group in enumerate(dict.fromkeys(groups))}
    if len(turns) < 4:
        raise ValueError("there are too few recordings to withhold the transcripts of some")
    return tuple(
        tuple(one for one, group in zip(utterances, groups, strict=True) if turns[group] == part)
        for part in range(3)
    )


def _absolute(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    """A worker may have another working directory."""
    return tuple(replace(one, audio=one.audio.absolute(), text=normalise(one.text)) for one in utterances)


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def prepare(corpus: Corpus, seconds: float, folder: Path, timed: bool = False) -> Data:
    """With `seconds`, all scoring is on joined utterances, whose audio goes in `folder`.

    Training keeps the short ones beside them, twice: on long ones alone, CTC is very slow to align.
    If `timed`, utterances get word times, which are noted there too.
    """
    parts = with_held_out_parts(corpus).parts
    corpus = corpus.with_parts({name: _absolute(part) for name, part in parts.items()})
    content = {
        name: [
            (sound.hex(), one.text, one.speaker, repr(one.words))
            for one, sound in zip(part, hash_clips([one.clip for one in part]), strict=True)
        ]
        for name, part in corpus.parts.items()
    }
    key = _hash([content, float(seconds)])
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
