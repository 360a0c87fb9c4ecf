"""Unlabelled speech, text and a second corpus for a study: given by the user, or cut from the corpus."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from asrlab.corpora import Corpus, Source, Utterance, load_corpus, load_unlabelled, with_held_out_parts
from asrlab.presets.language import sentences_in
from asrlab.studies.data import Data, portable, prepare, short_hash
from asrlab.studies.mixing import with_overlap, with_switches
from asrlab.studies.values import Study
from asrlab.training.examples import fingerprint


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
        unlabelled = _apart_from(portable(unlabelled), (*corpus.dev, *corpus.test))
    elif study.scarce:
        labelled, withheld, unheard = withhold(portable(corpus.train))
        corpus, unlabelled = replace(corpus, train=labelled), load_unlabelled(withheld)
        text += [one.text for one in unheard]
    if study.mixing == "nothing":
        data = prepare(corpus, study.seconds, folder, study.timed)
    else:
        data = (with_overlap if study.mixing == "speakers" else with_switches)(corpus, folder)
    if unlabelled or text:
        more = [data.key, fingerprint([*unlabelled, *withheld]), [one.speaker for one in unlabelled], text]
        data = replace(data, key=short_hash(more), unlabelled=unlabelled, withheld=withheld, text=tuple(text))
    if extras.transfer_from is None:
        return data
    other = load_corpus(extras.transfer_from)
    speech = portable(other.for_training)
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


def _apart_from(utterances: Sequence[Utterance], scored: Sequence[Utterance]) -> tuple[Utterance, ...]:
    """Those that share no stretch of a file with any of the `scored`."""
    spans: dict[Path, list[Utterance]] = {}
    for one in scored:
        spans.setdefault(one.audio.resolve(), []).append(one)
    return tuple(
        one
        for one in utterances
        if not any(
            one.start < (other.end or math.inf) and other.start < (one.end or math.inf)
            for other in spans.get(one.audio.resolve(), ())
        )
    )
