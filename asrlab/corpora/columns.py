"""The usual names of a manifest's columns."""

import re
from collections.abc import Sequence

# A name in a later group counts only if no earlier group has one.
_NAMES = {
    "audio": (
        "audio audiofilepath audiopath audiofile audiofilename wav wavfilename wavpath wavfile",
        "path filepath file filename",
        "recording clip sound",
    ),
    "text": (
        "text sentence transcript transcription",
        "normalizedtext normalisedtext wrd",
        "utterance label",
    ),
    "speaker": ("speaker speakerid spk spkid clientid", "speakername participant"),
    "part": ("part split", "partition subset set"),
    "start": ("offset start starttime begin",),
    "end": ("end endtime stop",),
    "duration": ("duration",),
    "words": ("words",),
    "labelled_by": ("labelledby labeledby",),
    "language": ("language lang languagecode", "locale"),
}
_PARTS = {
    "train": "train training",
    "dev": "dev development val valid validation",
    "test": "test testing eval evaluation",
}
PARTS = {name: part for part, names in _PARTS.items() for name in names.split()}
HEADER = "a column for the audio (audio, path, file…) and one for the text (text, sentence, transcript…)"


def columns(header: Sequence[object], text: bool = True) -> dict[str, int]:
    """Where each field stands, whatever the case and spacing. Empty without both the audio and the text.

    Without `text`, nothing that says what was said is needed, or found.
    """
    names = [re.sub(r"\(s\)|[\W_]", "", str(name).lower()) for name in header]
    places = {}
    for field, groups in _NAMES.items():
        found = ([n for n, name in enumerate(names) if name in group.split()] for group in groups)
        places[field] = next(filter(None, found), [])
    if not text:
        places |= {"text": [], "words": [], "labelled_by": []}
    if not places["audio"] or (text and not places["text"]):
        return {}
    for field, (first, *others) in ((field, found) for field, found in places.items() if found):
        if others:
            raise ValueError(
                f"both {header[first]!r} and {header[others[0]]!r} could be the {field}; rename one"
            )
    return {field: found[0] for field, found in places.items() if found}


def part_in(name: str) -> str | None:
    """The part that a name such as "train-clean-5" or "an4_dev.json" stands for, if just one."""
    found = {PARTS[word] for word in re.split(r"[\W_\d]+", name.lower()) if word in PARTS}
    return found.pop() if len(found) == 1 else None
