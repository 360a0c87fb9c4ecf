"""The stages in order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from tqdm.auto import tqdm

from asrlab.audio import SAMPLE_RATE, Audio
from asrlab.corpora import Word, join_words
from asrlab.masks import Window
from asrlab.meeting.clocks import synchronise
from asrlab.meeting.diarisation import diarise
from asrlab.meeting.enhancement import enhance, wpe
from asrlab.meeting.microphones import Microphone
from asrlab.meeting.turns import Turn, without_duplicates
from asrlab.meeting.values import Pipeline
from asrlab.models import Recogniser, load

MOST_MICROPHONES = 16
_SILENT_DB = 6  # between a recording's loudest moments and its background


@dataclass(frozen=True, repr=False)
class Meeting:
    """`found` are the turns as diarisation gave them. `left_out` has a message for each unused file."""

    turns: tuple[Turn, ...]
    microphones: tuple[Microphone, ...]
    found: tuple[Turn, ...]
    left_out: tuple[str, ...] = ()

    @property
    def by_speaker(self) -> list[str]:
        """All that each said."""
        return said_by_each(self.turns)

    def __repr__(self) -> str:
        return "\n".join(map(str, self.turns))


def transcribe_meeting(
    recordings: Sequence[Audio],
    model: Recogniser | None = None,
    pipeline: Pipeline | None = None,
    turns: Sequence[Turn] | None = None,
    context: Window | None = None,
) -> Meeting:
    """Who said what, from a recording by each device: files, or samples at 16 kHz.

    They may start and stop at any time. `turns` that are known take the place of diarisation.
    """
    model, pipeline = model or load(), pipeline or Pipeline()
    model.transcribe(torch.zeros(SAMPLE_RATE), context)  # what cannot run says so before the long work
    if pipeline.dereverberate:
        wpe()
    microphones, left_out = open_microphones(recordings, pipeline)
    found, heard = diarise(microphones, pipeline) if turns is None else turns, []
    for rough in tqdm(found, "turns", leave=False, delay=5, disable=None):
        turn, wave = enhance(microphones, rough, found, pipeline)
        transcript = model.transcribe(wave, context)
        words = (
            Word(w.text, round(turn.start + w.start, 3), round(turn.start + w.end, 3))
            for w in transcript.words
        )
        heard += [replace(turn, text=transcript.text, words=tuple(words))] * bool(transcript.text)
    heard = without_duplicates(heard) if pipeline.deduplicate else sorted(heard, key=lambda one: one.start)
    return Meeting(tuple(heard), tuple(microphones), tuple(found), tuple(left_out))


def open_microphones(recordings: Sequence[Audio], pipeline: Pipeline) -> tuple[list[Microphone], list[str]]:
    """Those that can be used, on one clock, and a message for each of the rest."""
    if isinstance(recordings, str | os.PathLike) or not 1 <= len(recordings) <= MOST_MICROPHONES:
        raise ValueError(f"a meeting is a list of 1 to {MOST_MICROPHONES} recordings, one from each device")
    opened = [Microphone.of(audio, f"recording {n}") for n, audio in enumerate(recordings, start=1)]
    live = [one for one in opened if one.samples.levels[1] - one.samples.levels[0] > _SILENT_DB]
    left_out = [f"{one.name}: it is silent, or holds only steady noise" for one in opened if one not in live]
    if not live:
        raise ValueError("\n".join(left_out))
    related, unrelated = synchronise(live, pipeline.drift) if pipeline.synchronise else (live, [])
    if len(related) == 1 < len(live):
        raise ValueError(f"{', '.join(one.name for one in live)}: no two of these heard the same talk")
    return related, left_out + [f"{name}: it shares no sound with the other recordings" for name in unrelated]


def said_by_each(turns: Sequence[Turn]) -> list[str]:
    speakers = sorted({one.speaker for one in turns})
    return [join_words(one.text for one in turns if one.speaker == speaker) for speaker in speakers]
