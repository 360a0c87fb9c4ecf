"""A transcript in the files that other programs read."""

import json
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from asrlab.corpora import Word, join_words
from asrlab.corpora.text import stands_alone
from asrlab.models.transcript import Transcript

_LINE, _CUE_SECONDS, _PAUSE, _LINGER = 42, 6.0, 0.7, 0.3  # characters; seconds


def as_format(transcript: Transcript, kind: str, audio: str = "audio", seconds: float | None = None) -> str:
    """The text of a file of this `kind`, one of `FORMATS`, for the recording `audio` of this length."""
    if kind.lower() not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {kind!r}")
    last = max((word.end for word in transcript.words), default=0.0)
    return FORMATS[kind.lower()](transcript, audio, last if seconds is None else seconds)


def _json(transcript: Transcript, audio: str, seconds: float) -> str:
    words = zip(transcript.words, transcript.available, strict=True)
    timed = [asdict(word) | {"available": at} for word, at in words]
    return json.dumps({"path": audio, "text": transcript.text, "words": timed}) + "\n"


def _ctm(transcript: Transcript, audio: str, seconds: float) -> str:
    name = "_".join(Path(audio).stem.split())
    return "".join(
        f"{name} 1 {w.start:.3f} {w.end - w.start:.3f} {w.text}\n" for w in _apart(transcript.words)
    )


def _srt(transcript: Transcript, audio: str, seconds: float) -> str:
    cues = enumerate(_cues(transcript.words, seconds), start=1)
    # It has no escapes, and players act on <b> and {\an8}; the wide forms look alike and do nothing.
    inert = str.maketrans("<>{}", "＜＞｛｝")
    return "".join(f"{n}\n{_times(cue, ',')}\n{cue.text.translate(inert)}\n\n" for n, cue in cues)


def _vtt(transcript: Transcript, audio: str, seconds: float) -> str:
    cues = _cues(transcript.words, seconds)
    return "WEBVTT\n\n" + "".join(f"{_times(cue, '.')}\n{escape(cue.text, quote=False)}\n\n" for cue in cues)


def _textgrid(transcript: Transcript, audio: str, seconds: float) -> str:
    """Praat's long form. A tier has no gaps, so pauses are intervals with no text."""
    spans, end = list[Word](), 0.0
    for word in _apart(transcript.words):
        spans += [Word("", end, word.start)] * (word.start > end) + [word]
        end = word.end
    total = max(round(seconds, 6), end, 0.001)
    spans += [Word("", end, total)] * (total > end)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {total}"]
    lines += ["tiers? <exists>", "size = 1", "item []:", "    item [1]:"]
    tier = ['class = "IntervalTier"', 'name = "words"', "xmin = 0", f"xmax = {total}"]
    tier += [f"intervals: size = {len(spans)}"]
    for number, span in enumerate(spans, start=1):
        text = span.text.replace('"', '""')
        tier += [
            f"intervals [{number}]:",
            f"    xmin = {span.start}",
            f"    xmax = {span.end}",
            f'    text = "{text}"',
        ]
    return "\n".join([*lines, *(" " * 8 + line for line in tier)]) + "\n"


def _apart(words: Sequence[Word]) -> Iterator[Word]:
    """In order, and each a millisecond or more. A transducer may write several at one frame."""
    end = 0.0
    for word in words:
        start = round(max(word.start, end), 3)
        end = round(max(word.end, start + 0.001), 3)
        yield Word(word.text, start, end)


def _cues(words: Sequence[Word], seconds: float) -> Iterator[Word]:
    """Up to two lines at a time, broken at pauses, each left up a little after its last word."""
    groups: list[list[Word]] = []
    for word in _apart(words):
        last = groups[-1] if groups else []
        if (
            last
            and word.start - last[-1].end < _PAUSE
            and word.end - last[0].start <= _CUE_SECONDS
            and len(_lines([*last, word])) <= 2
        ):
            last.append(word)
        else:
            groups.append([word])
    for group, following in zip(groups, [*(group[0].start for group in groups[1:]), seconds], strict=False):
        end = max(group[-1].end, min(group[-1].end + _LINGER, following))
        yield Word("\n".join(_lines(group)), group[0].start, end)


def _lines(words: Sequence[Word]) -> list[str]:
    wide = any(stands_alone(word.text[0]) for word in words)
    return textwrap.wrap(join_words(word.text for word in words), _LINE // (1 + wide), break_long_words=wide)


def _times(cue: Word, point: str) -> str:
    def clock(seconds: float) -> str:
        whole, ms = divmod(round(1000 * seconds), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{ms:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"


FORMATS: dict[str, Callable[[Transcript, str, float], str]] = {
    "txt": lambda transcript, audio, seconds: transcript.text + "\n",
    "json": _json,
    "ctm": _ctm,
    "srt": _srt,
    "vtt": _vtt,
    "textgrid": _textgrid,
}
