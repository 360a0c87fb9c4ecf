"""Scoring a model on transcribed speech."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, log_mel
from asrlab.audio.signatures import SIGNATURE_BYTES, among, signature
from asrlab.corpora import Source, Utterance, load_corpus, normalise, read_sounds, timed_words
from asrlab.corpora.text import by_speaker
from asrlab.masks import Window
from asrlab.metrics import (
    Delays,
    ErrorRate,
    MarkedWord,
    best_pairing,
    mark_errors,
    speaker_error_rate,
    word_delays,
    word_offsets,
)
from asrlab.metrics.errors import Unit
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

if TYPE_CHECKING:
    import pandas as pd

_HELD_SAMPLES = 900 * SAMPLE_RATE  # enough to sort into good batches


@dataclass(frozen=True, repr=False)
class Evaluation:
    wer: ErrorRate
    cer: ErrorRate
    utterances: tuple[Utterance, ...]  # with their texts normalised
    hypotheses: tuple[str, ...]
    seconds: float  # of audio
    compute_seconds: float  # spent transcribing it in batches, with reading the files left out
    delay: Delays | None  # for a model that streams, where there are reference times
    trained_on: tuple[Utterance, ...] | None  # those that the model learned from; None if it keeps no record
    # For each correct word with reference times: the seconds by which its start and its end are late.
    offsets: tuple[tuple[float, float], ...] = ()

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(one.text for one in self.utterances)

    @property
    def mer(self) -> ErrorRate:
        """The mixed error rate: by words, and by characters in Chinese and Japanese."""
        return _rate(self.references, self.hypotheses, "mixed")

    @property
    def by_language(self) -> "pd.DataFrame":
        """A row for each language, with its `mer` and `cer`."""
        return self._grouped("language", [one.language for one in self.utterances]).drop(
            columns=["wer", "counted"]
        )

    @property
    def by_speakers(self) -> "pd.DataFrame":
        """A row for each number of speakers, with its rates and the share `counted` right."""
        return self._grouped("speakers", [len(by_speaker(text)) for text in self.references]).drop(
            columns="mer"
        )

    def _grouped(self, name: str, groups: Sequence[object]) -> "pd.DataFrame":
        import pandas as pd

        rates, pairs = (
            {"wer": self.wer, "mer": self.mer, "cer": self.cer},
            zip(self.references, self.hypotheses, strict=True),
        )
        counted = [len(by_speaker(said)) == len(by_speaker(heard)) for said, heard in pairs]
        errors = pd.DataFrame(
            {unit: rate.utterance_errors for unit, rate in rates.items()} | {"counted": counted}
        )
        lengths = pd.DataFrame(
            {unit: rate.utterance_lengths for unit, rate in rates.items()} | {"counted": 1}
        )
        errors, lengths = (table.groupby(pd.Series(groups, name=name)).sum() for table in (errors, lengths))
        return (errors / lengths.clip(lower=1)).assign(utterances=lengths.counted)

    @property
    def real_time_factor(self) -> float:
        return self.compute_seconds / max(self.seconds, 1 / SAMPLE_RATE)

    @property
    def alignments(self) -> list[list[MarkedWord]]:
        paired = map(best_pairing, map(by_speaker, self.references), map(by_speaker, self.hypotheses))
        return [[mark for pair in pairs for mark in mark_errors(*pair)] for pairs in paired]

    @property
    def mistakes(self) -> Counter[MarkedWord]:
        """How often each word was replaced by each other, lost or added."""
        return Counter(mark for marks in self.alignments for mark in marks if mark.kind != "correct")

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each utterance, with its errors in words and in characters."""
        import pandas as pd  # slow to import, and transcribing does without

        kinds = [Counter(mark.kind for mark in marks) for marks in self.alignments]
        known = set(self.trained_on or ())
        table = pd.DataFrame(
            {
                "audio": [str(one.audio) for one in self.utterances],
                **{
                    name: [getattr(one, name) for one in self.utterances]
                    for name in ("start", "end", "speaker")
                },
                "reference": self.references,
                "hypothesis": self.hypotheses,
                "words": self.wer.utterance_lengths,
                "word_errors": self.wer.utterance_errors,
                **{
                    f"{kind}s": [own[kind] for own in kinds]
                    for kind in ("substitution", "deletion", "insertion")
                },
                "characters": self.cer.utterance_lengths,
                "character_errors": self.cer.utterance_errors,
                "trained_on": [one in known for one in self.utterances],
            }
        )
        return table.assign(
            wer=table.word_errors / table.words.clip(lower=1),
            cer=table.character_errors / table.characters.clip(lower=1),
        )

    def worst(self, count: int = 10) -> "pd.DataFrame":
        """The rows of `table` with the highest CER, which is often where the transcript itself is wrong."""
        return self.table.nlargest(count, ["cer", "character_errors"])

    def confusions(self, unit: str = "word") -> "pd.DataFrame":
        """What was said, what was heard in its place, and how often; commonest first. Or by "char"."""
        import pandas as pd

        def spelled(text: str) -> str:
            return " ".join(text.replace(" ", "␣")) if unit == "char" else text

        if unit not in ("word", "char"):
            raise ValueError(f'unit is {unit!r}, not "word" or "char"')
        pairs = zip(map(spelled, self.references), map(spelled, self.hypotheses), strict=True)
        counts = Counter(mark for pair in pairs for mark in mark_errors(*pair) if mark.kind != "correct")
        rows = [(mark.reference, mark.hypothesis, mark.kind, count) for mark, count in counts.most_common()]
        return pd.DataFrame(rows, columns=["said", "heard", "kind", "count"])

    def __repr__(self) -> str:
        size = f"{len(self.utterances):,} utterances, {self.seconds / 60:.1f} minutes"
        leak = f"; the model was trained on {len(self.trained_on):,} of them" if self.trained_on else ""
        guessed = sum(bool(one.labelled_by) for one in self.utterances)
        leak += f"; {guessed:,} of the references are model-labelled" if guessed else ""
        return f"WER {self.wer:.2%}, CER {self.cer:.2%} on {size}{leak}"


def evaluate(
    model: Recogniser,
    corpus: "Source | Sequence[Utterance]",
    context: Window | None = None,
    search: Search | str | None = None,
    times: Recogniser | None = None,
) -> Evaluation:
    """Score transcripts of a corpus's test part, or of the utterances given.

    Delays count from the corpus's word times, or from those that the model `times` aligns. A model that
    needs the language is told each utterance's. Overlapped speakers are scored in their best order.
    """
    utterances, source, streams = to_score(corpus), "the corpus's times", model.streams(context)
    if times is not None and streams:
        utterances, source = with_word_times(utterances, times)
    hypotheses, delays, samples, spent = [""] * len(utterances), list[float](), 0, 0.0
    offsets: list[tuple[float, float]] = []
    signatures = np.zeros((len(utterances), SIGNATURE_BYTES), np.uint8)
    told = {code: model.for_language(code) for code in sorted({one.language for one in utterances})}
    for language, group in _read_in_groups(utterances):
        began = time.perf_counter()
        transcripts = told[language].transcribe_all(list(group.values()), context, search)
        spent += time.perf_counter() - began
        for (index, wave), heard in zip(group.items(), transcripts, strict=True):
            hypotheses[index], samples = heard.text, samples + len(wave)
            if model.trained_on is not None and len(wave) < 100 * SAMPLE_RATE:  # nothing longer is trained on
                signatures[index] = signature(log_mel(wave))
            said = timed_words(utterances[index], whole=False)
            offsets += word_offsets(said, heard.words)
            if streams:
                delays += word_delays(said, heard.text, heard.available)
    references = [one.text for one in utterances]
    wer, cer = _rate(references, hypotheses, "word"), _rate(references, hypotheses, "char")
    delay = Delays(tuple(delays), source) if delays else None
    known = (
        None if model.trained_on is None else tuple(compress(utterances, among(signatures, model.trained_on)))
    )
    seconds = samples / SAMPLE_RATE
    return Evaluation(wer, cer, utterances, tuple(hypotheses), seconds, spent, delay, known, tuple(offsets))


def _rate(references: Sequence[str], hypotheses: Sequence[str], unit: Unit) -> ErrorRate:
    return speaker_error_rate(list(map(by_speaker, references)), list(map(by_speaker, hypotheses)), unit)


def to_score(corpus: "Source | Sequence[Utterance]") -> tuple[Utterance, ...]:
    listed = corpus if isinstance(corpus, list | tuple) else load_corpus(corpus).for_scoring
    return tuple(replace(one, text=normalise(one.text)) for one in listed)


def with_word_times(
    utterances: Sequence[Utterance], aligner: Recogniser
) -> tuple[tuple[Utterance, ...], str]:
    """The utterances with the times that `aligner` gives their words, and a name for those times."""
    timed, errors = [replace(one, words=()) for one in utterances], []
    told = cache(aligner.for_language)
    for index, wave in read_sounds([one.clip for one in utterances]):
        try:
            one = timed[index]
            timed[index] = replace(one, words=told(one.language).align(wave, one.text).words)
        except ValueError as error:  # a letter that it lacks, or more of them than frames
            errors.append(f"{timed[index].clip}: no reference times: {error}")
    if errors and len(errors) == len(timed):
        raise ValueError(errors[0])
    missed = f", which failed on {len(errors):,} of the utterances" if errors else ""
    return tuple(timed), f"the alignments of {aligner.card.get('preset', 'another model')}{missed}"


def _read_in_groups(utterances: Sequence[Utterance]) -> Iterator[tuple[str, dict[int, Tensor]]]:
    """Each group's language, and its samples by index."""
    groups, held = dict[str, dict[int, Tensor]](), 0
    for count, (index, wave) in enumerate(read_sounds([one.clip for one in utterances]), start=1):
        groups.setdefault(utterances[index].language, {})[index], held = wave, held + len(wave)
        if held > _HELD_SAMPLES or count == len(utterances):
            yield from groups.items()
            groups, held = {}, 0
