"""What a run learns from, gathered and checked before any training starts."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from asrlab.corpora import (
    Characters,
    Corpus,
    Source,
    Subwords,
    Utterance,
    load_corpus,
    load_unlabelled,
    normalise,
)
from asrlab.corpora.text import CHANGE, serialised
from asrlab.graphs import Lexicon
from asrlab.models import Recogniser
from asrlab.presets.hmm_training import find_lexicon
from asrlab.presets.language import sentences_in
from asrlab.presets.values import Preset, Strategy
from asrlab.training.examples import fingerprint


class Material(NamedTuple):
    corpora: list[Corpus]
    utterances: list[Utterance]  # their training parts, normalised
    unlabelled: tuple[Utterance, ...]
    tokens: Characters | Subwords
    lexicon: Lexicon | None
    sentences: list[str]  # the transcripts and any further text, normalised

    @property
    def languages(self) -> list[str]:
        return sorted({one.language for one in (*self.utterances, *self.unlabelled)})

    def spelled(self) -> list[list[int]]:
        """The labels of the sentences that the tokens can spell."""
        letters = {" ", *self.tokens.symbols}
        return [self.tokens.encode(one) for one in self.sentences if letters.issuperset(one)]

    def fingerprint(self, preset: Preset) -> str:
        """Of the audio and texts, and of whatever else of the utterances this preset learns from."""
        strategy, known = preset.recipe.strategy, self.utterances
        more = [
            [one.words for one in known] if preset.needs_word_times else [],
            [one.speaker for one in (*known, *self.unlabelled)]
            if strategy.centre or strategy.speaker_variance or preset.recipe.batching.speakers > 1
            else [],
            [bool(one.labelled_by) for one in known] if strategy.guessed != 1 else [],
            fingerprint(self.unlabelled) if self.unlabelled else "",
            *([self.sentences] if strategy.text_coding or strategy.risk_lm else []),
            *([[one.language for one in known]] if preset.needs_language or len(self.languages) > 1 else []),
        ]
        plain = fingerprint(known)
        return hashlib.sha256(repr([plain, more]).encode()).hexdigest()[:16] if any(more) else plain

    def origins(self) -> dict[str, Any]:
        """For a model's card: how many utterances each model labelled, and how many had no text."""
        labellers = Counter(one.labelled_by for one in self.utterances if one.labelled_by)
        return {
            name: count
            for name, count in [("labelled_by", dict(labellers)), ("unlabelled", len(self.unlabelled))]
            if count
        }


def gather(
    preset: Preset,
    corpus: "Source | Sequence[Source]",
    unlabelled: "Source | Sequence[Utterance] | None",
    teacher: Recogniser | None,
    text: "Iterable[str] | Source" = (),
) -> Material:
    corpora = [load_corpus(source) for source in (corpus if isinstance(corpus, list | tuple) else [corpus])]
    utterances = [replace(one, text=normalise(one.text)) for each in corpora for one in each.for_training]
    texts = [one.text for one in utterances]
    lexicon = find_lexicon(preset.hmm, corpora, texts) if preset.hmm else None
    letters = [*texts, " ", *lexicon.words] if lexicon else texts
    if preset.recipe.batching.speakers > 1:
        letters = [*letters, serialised(["", ""])]
    tokens = (
        Subwords.from_texts(texts, preset.subwords) if preset.subwords else Characters.from_texts(letters)
    )
    more = sentences_in(text)
    if more and not (preset.lm or preset.recipe.strategy.text_coding):
        raise ValueError("text is for text_coding or a preset's language model, and this one has neither")
    unheard = () if unlabelled is None else load_unlabelled(unlabelled)
    material = Material(corpora, utterances, unheard, tokens, lexicon, [*texts, *more])
    _check_strategy(preset, material, teacher)
    _check_languages_and_speakers(preset, material, teacher)
    return material if teacher is None else material._replace(tokens=_teachers_tokens(preset, texts, teacher))


def _check_strategy(preset: Preset, material: Material, teacher: Recogniser | None) -> None:
    strategy, recipe = preset.recipe.strategy, preset.recipe
    speakers = {one.speaker for one in (*material.utterances, *material.unlabelled)} - {""}
    faults = {
        "an HMM system takes no strategy": preset.hmm and strategy != Strategy(),
        "the centre and speaker variance losses need two speakers or more, named in the corpus": (
            (strategy.centre or strategy.speaker_variance) and len(speakers) < 2
        ),
        "distillation needs a teacher, and a teacher needs a distillation weight above 0": (
            bool(strategy.distillation) != (teacher is not None)
        ),
        "self-training needs unlabelled speech": strategy.self_training and not material.unlabelled,
        "unlabelled speech needs self_training or speech_coding": (
            material.unlabelled and not strategy.hears_unlabelled
        ),
        "risk_lm needs a language model, in the preset or in its search": (
            strategy.risk_lm and not (preset.lm or preset.search.lm)
        ),
        "text_coding needs a Transformer decoder": (
            strategy.text_coding and not (preset.decoder and preset.decoder.kind == "transformer")
        ),
        "a second pass takes no text_coding, and needs transcribed above 0": (
            recipe.second_pass and (strategy.text_coding or not strategy.transcribed)
        ),
        "risk and self-training need a transducer or a CTC head": (
            (strategy.risk or strategy.self_training) and not (preset.transducer or recipe.ctc)
        ),
        "self-training does not apply to a parallel decoder, whose length is fixed": (
            strategy.self_training and preset.decoder and preset.decoder.kind == "parallel"
        ),
    }
    if found := [message for message, applies in faults.items() if applies]:
        raise ValueError(found[0])


def _check_languages_and_speakers(preset: Preset, material: Material, teacher: Recogniser | None) -> None:
    recipe, encoder, by_family = preset.recipe, preset.encoder, preset.decoder and preset.decoder.by_family
    untold = [one for one in (*material.utterances, *material.unlabelled) if not one.language]
    if untold and (preset.needs_language or recipe.batching.temperature > 1):
        raise ValueError(
            f"{untold[0].clip}: this preset needs each utterance's language; add a language column"
        )
    plain = recipe.strategy == Strategy() and not (
        recipe.second_pass or recipe.crf or preset.needs_word_times
    )
    mixes = recipe.batching.speakers > 1
    faults = {
        "mixtures and a decoder by_family take no strategy, second pass, CRF or word times": (
            (mixes or by_family) and not plain
        ),
        "mixtures are written in characters, by a decoder or by an output for each speaker": (
            mixes and (preset.subwords or preset.hmm or not (preset.decoder or encoder.per_speaker))
        ),
        "serialised output goes back in time, so it takes no transducer, guidance or streaming attention": (
            mixes
            and not encoder.per_speaker
            and (
                preset.transducer
                or recipe.guidance
                or (preset.decoder and preset.decoder.attention != "full")
            )
        ),
        "per_speaker needs a CTC head, no consistency, and mixtures of as many speakers as it has branches": (
            encoder.per_speaker
            and (not recipe.ctc or recipe.consistency or recipe.batching.speakers != encoder.branches)
        ),
        f"to be mixed, a transcript must be of one speaker, with no {CHANGE}": (
            mixes and any(CHANGE in one.text for one in material.utterances)
        ),
        "a teacher that needs the language must be told it, with `speaking`": (
            teacher and teacher.config.encoder.languages and teacher.encoder.language.chosen is None
        ),
    }
    if found := [message for message, applies in faults.items() if applies]:
        raise ValueError(found[0])


def _teachers_tokens(preset: Preset, texts: list[str], teacher: Recogniser) -> Characters | Subwords:
    """The student writes what the teacher does, so that their distributions can be compared."""
    config, student = teacher.config, Recogniser.empty(preset.model_config(teacher.tokens))
    head = "transducer" if student.transducer else "decoder" if student.decoder else "head"
    if getattr(teacher, head) is None:
        raise ValueError(
            f"the teacher has no {head.replace('head', 'CTC head')}, which is what the student learns"
        )
    if bool(config.merges) != bool(preset.subwords):
        raise ValueError("teacher and student need the same tokens, but only one of them has subwords")
    if unknown := {letter for text in texts for letter in text} - {" "} - set(config.symbols):
        raise ValueError(f"teacher and student need the same tokens, but the teacher has no {min(unknown)!r}")
    if config.encoder.features != preset.encoder.features:
        raise ValueError("teacher and student need the same kind of features")
    grids = [
        (
            [each.encoder.length(samples) for samples in range(16_000, 18_000, 160)],
            each.transducer and each.transducer.config.block,
        )
        for each in (teacher, student)
    ]
    if head != "decoder" and (grids[0][0] != grids[1][0] or (student.transducer and grids[0] != grids[1])):
        raise ValueError("teacher and student need the same frame rate")
    return teacher.tokens
