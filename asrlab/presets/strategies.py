"""What a `Strategy` adds to an objective: transforms around the usual ones, and terms beside them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from asrlab.models import Recogniser
from asrlab.models.lm_files import LanguageModel
from asrlab.presets.values import Strategy
from asrlab.training import Objective
from asrlab.training.objective import Transform, keep_clean
from asrlab.training.predictive_coding import SpeechCoding, TextCoding, hide_spans
from asrlab.training.regularisers import CentreLoss, SemanticMask, speaker_variance_term
from asrlab.training.teaching import PseudoLabels, distillation_term, weigh_guesses
from asrlab.training.word_errors import listing, risk_term


def with_strategy(
    plain: Objective,
    strategy: Strategy,
    teacher: Recogniser | None = None,
    lm: LanguageModel | str | None = None,
    sentences: Sequence[list[int]] = (),
) -> Objective:
    """`lm` is for `risk_lm`, and the labels of the `sentences` for `text_coding`."""
    model, terms, first, last = plain.model, dict(plain.terms), list[Transform](), list[Transform]()
    device = next(model.parameters()).device
    if strategy.risk:
        search = listing(strategy.listed).with_lm(
            lm if strategy.risk_lm else None, lm_weight=strategy.risk_lm
        )
        terms["risk"] = strategy.risk, partial(risk_term, search=search)
    for name in set(terms) - {"consistency"}:  # the others all read the transcripts
        weight, term = terms[name]
        if strategy.guessed != 1 or strategy.speech_coding:
            missing = strategy.guessed * strategy.self_training
            term = partial(weigh_guesses, term=term, weight=strategy.guessed, missing=missing)
        terms[name] = weight * strategy.transcribed, term

    if strategy.self_training:
        first.append(PseudoLabels(model))
    if teacher is not None:
        first.append(keep_clean)
        terms["distillation"] = strategy.distillation, partial(distillation_term, teacher=teacher)
    if strategy.semantic_mask:
        first.append(SemanticMask(strategy.semantic_mask))
    if strategy.centre:
        terms["centre"] = strategy.centre, CentreLoss(model.encoder.width).to(device)
    if strategy.speaker_variance:
        terms["speaker variance"] = strategy.speaker_variance, speaker_variance_term
    if strategy.speech_coding:
        last.append(hide_spans)
        terms["speech coding"] = strategy.speech_coding, SpeechCoding(model.encoder).to(device)
    if strategy.text_coding:
        terms["text coding"] = strategy.text_coding, TextCoding(sentences, device)
    used = {name: term for name, term in terms.items() if term[0]}
    return replace(plain, transforms=[*first, *plain.transforms, *last], terms=used)
