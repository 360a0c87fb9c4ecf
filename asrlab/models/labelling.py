"""Transcripts for speech that has none, written by a model so that another can learn from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from torch import Tensor
from tqdm.auto import tqdm

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Corpus, Source, Utterance, load_unlabelled, normalise
from asrlab.corpora.sounds import sounds_or_errors
from asrlab.masks import Window
from asrlab.models.long_audio import at_pauses
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

_LONGEST_MS = 15_000  # of a segment
_HELD_SAMPLES = 600 * SAMPLE_RATE  # enough to sort into good batches


def pseudo_label(
    model: Recogniser,
    audio: "Source | Sequence[Utterance]",
    context: Window | None = None,
    search: Search | str | None = None,
    name: str | None = None,
) -> Corpus:
    """What `load_unlabelled` finds in `audio`, with the model's words and times, and its `name` as labeller.

    Long recordings become segments. `left_out` names those that were unreadable or held no words.
    """
    utterances, name = (
        load_unlabelled(audio),
        name or Path(str(model.card.get("preset") or model.card.get("published_as", "a model"))).name,
    )
    labelled, left_out = list[Utterance](), list[str]()
    for group in _segments(model, utterances, left_out):
        for (one, _), heard in zip(
            group, model.transcribe_all([wave for _, wave in group], context, search), strict=True
        ):
            if text := normalise(heard.text):
                labelled.append(replace(one, text=text, words=heard.words, labelled_by=name))
            else:
                left_out.append(f"{one.clip}: no words were heard")
    if not labelled:
        raise ValueError(f"nothing could be labelled; first, {left_out[0]}")
    return Corpus(f"labelled by {name}", unsplit=tuple(labelled), left_out=tuple(left_out))


def _segments(
    model: Recogniser, utterances: Sequence[Utterance], left_out: list[str]
) -> Iterator[list[tuple[Utterance, Tensor]]]:
    group, held, longest = list[tuple[Utterance, Tensor]](), 0, int(_LONGEST_MS / model.encoder.frame_ms) - 1
    sounds = sounds_or_errors([one.clip for one in utterances])
    for index, wave in tqdm(
        sounds, "labelling", len(utterances), leave=False, unit="clip", delay=5, disable=None
    ):
        if isinstance(wave, Exception):
            left_out.append(str(wave))
            continue
        whole, pieces = utterances[index], at_pauses(wave, model.encoder.stride, longest)
        times = (
            round(whole.start + samples / SAMPLE_RATE, 5)
            for samples in accumulate(map(len, pieces), initial=0)
        )
        for piece, (start, end) in zip(pieces, pairwise(times), strict=True):
            group.append((whole if len(pieces) == 1 else replace(whole, start=start, end=end), piece))
            if (held := held + len(piece)) > _HELD_SAMPLES:
                yield group
                group, held = [], 0
    yield group
