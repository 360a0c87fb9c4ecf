"""The speech that a study runs on, and the hash by which its runs are keyed."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from asrlab.corpora import Corpus, Utterance, Word, normalise, with_held_out_parts
from asrlab.corpora.joining import join_speakers
from asrlab.corpora.sounds import hash_clips
from asrlab.files import read_json, write_atomically


@dataclass(frozen=True)
class Data:
    corpus: Corpus  # with train, dev and test parts
    key: str


def prepare(corpus: Corpus, seconds: float, folder: Path) -> Data:
    """With `seconds`, all scoring is on joined utterances, whose audio goes in `folder`.

    Training keeps the short ones beside them, twice: on long ones alone, CTC is very slow to align.
    """
    parts = {  # a worker may have another working directory
        name: tuple(replace(one, audio=one.audio.absolute(), text=normalise(one.text)) for one in part)
        for name, part in with_held_out_parts(corpus).parts.items()
    }
    corpus = corpus.with_parts(parts)
    content = {
        name: [
            (sound.hex(), one.text, one.speaker, repr(one.words))
            for one, sound in zip(part, hash_clips([one.clip for one in part]), strict=True)
        ]
        for name, part in corpus.parts.items()
    }
    key = hashlib.sha256(json.dumps([content, float(seconds)]).encode()).hexdigest()[:12]
    if not seconds:
        return Data(corpus, key)
    joined = _joined_once(corpus, seconds, folder / key)
    long = set(joined.train)
    short = tuple(one for one in corpus.train if one not in long)
    return Data(replace(joined, train=joined.train + 2 * short), key)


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
