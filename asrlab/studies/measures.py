"""What is recorded of each trained model. It is the same in every study, so that they can share runs."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.blocks import suppression_shares
from asrlab.corpora import Corpus, Utterance, read_sounds
from asrlab.metrics import error_rate
from asrlab.models import Evaluation, Recogniser, evaluate
from asrlab.models.voices import repeated_speakers, voices

UNLEARNED_CER = 0.6  # a model that ignores the audio gets 0.7 or more
_SAMPLED = 24  # test utterances, for the encoder's speed and for suppression
_VOICED = 300
_SMALL = (
    5e6  # parameters. A smaller model is scored on the CPU, as its search would only wait for a shared GPU
)


def measure(model: Recogniser, corpus: Corpus) -> dict[str, Any]:
    """The "row" of results.csv, and the "details" that are lists. docs/studies.md describes both."""
    if sum(weight.numel() for weight in model.parameters()) < _SMALL:
        model = model.cpu()
    dev, began, used = evaluate(model, corpus.dev), time.perf_counter(), time.process_time()
    test = evaluate(model, corpus.test)
    # Time that went to other programs is no cost of this model's.
    running = min(1, (time.process_time() - used) / (time.perf_counter() - began))
    test = replace(test, compute_seconds=running * test.compute_seconds)
    row, details = _errors([model], dev, test, corpus)
    sample = corpus.test[:: math.ceil(len(corpus.test) / _SAMPLED)]
    waves = [model.place(wave[: 15 * SAMPLE_RATE]) for _, wave in read_sounds([one.clip for one in sample])]
    told = model.for_language(sample[0].language)
    row |= {
        "look_ahead_ms": model.look_ahead().mean_ms,
        "word_delay_ms": 1000 * test.delay.median if test.delay else None,
        "encoder_rtf": _encoder_rtf(told, torch.cat(waves)),
    }
    if test.offsets:
        starts, ends = 1000 * np.abs(test.offsets).mean(0)
        row |= {
            "start_error_ms": float(starts),
            "end_error_ms": float(ends),
            "lag_ms": 1000 * model.config.lag,
        }
    if spoken := repeated_speakers(corpus.test[:: math.ceil(len(corpus.test) / _VOICED)]):
        found = voices(model, spoken)
        row |= {"speaker_probe": found.probe(), "speaker_spread": found.spread()}
        details["voices"] = {
            "speakers": found.speakers.tolist(),
            "places": found.flattened().round(2).tolist(),
        }
    heard = [wave for wave in waves if model.encoder.length(len(wave))]
    if model.config.encoder.suppression is not None and model.encoder.attention_layers and heard:
        shares = suppression_shares(map(told.attention, heard), reach=50)
        row |= {"suppressed_first": float(shares.by_layer[0]), "suppressed_last": float(shares.by_layer[-1])}
        details["suppressed"] = {
            "by_layer": _listed(shares.by_layer),
            "by_offset": [_listed(layer) for layer in shares.by_offset],
            "frame_ms": model.encoder.frame_ms,
        }
    return {"row": row, "details": details}


def measure_apart(models: Mapping[str, Recogniser], corpus: Corpus) -> dict[str, Any]:
    """For a model for each language, taken together."""

    def pooled(utterances: Sequence[Utterance]) -> Evaluation:
        by_language = ([one for one in utterances if one.language == code] for code in models)
        parts = [
            evaluate(model.cpu(), own) for model, own in zip(models.values(), by_language, strict=True) if own
        ]
        heard = {
            one: text for part in parts for one, text in zip(part.utterances, part.hypotheses, strict=True)
        }
        texts = [one.text for one in utterances], tuple(heard.get(one, "") for one in utterances)
        seconds = sum(part.seconds for part in parts), sum(part.compute_seconds for part in parts)
        known = tuple(one for part in parts for one in part.trained_on or ())
        return Evaluation(
            error_rate(*texts), error_rate(*texts, "char"), tuple(utterances), texts[1], *seconds, None, known
        )

    row, details = _errors(list(models.values()), pooled(corpus.dev), pooled(corpus.test), corpus)
    return {"row": row, "details": details}


def _errors(
    models: Sequence[Recogniser], dev: Evaluation, test: Evaluation, corpus: Corpus
) -> tuple[dict[str, Any], dict[str, Any]]:
    weights: list[Tensor] = [weight for model in models for weight in model.parameters()]
    weights += [
        each for model in models if model.hmm and model.hmm.mixtures for each in model.hmm.mixtures.buffers()
    ]
    rates, speakers = {"wer": (test.wer, dev.wer), "cer": (test.cer, dev.cer)}, test.by_speakers
    overlaps, details = speakers.index.max() > 1, dict[str, Any]()
    if any(one.language for one in corpus.test):
        rates["mer"] = test.mer, dev.mer
        amounts = Counter(one.language for one in corpus.train for _ in one.text)
        details["languages"] = (
            test.by_language.sort_index(key=lambda codes: -codes.map(amounts)).round(4).to_dict()
        )
    row = {
        "params": sum(weight.numel() for weight in weights),
        "device": models[0].card["device"],
        "status": "ok"
        if (dev.by_speakers.cer.iloc[0] if overlaps else float(dev.cer)) < UNLEARNED_CER
        else "unlearned",
        "leaked": len(test.trained_on or ()),
        "skipped": sum(model.card["skipped"] for model in models),
        "train_seconds": sum(model.card["seconds"] for model in models),
        "rtf": test.real_time_factor,
    }
    if overlaps:
        row["miscounted"] = 1 - np.average(speakers.counted, weights=speakers.utterances)
        details["speakers"] = speakers.round(4).to_dict()
    for name, (tested, developed) in rates.items():
        row |= {name: float(tested), f"dev_{name}": float(developed)}
        details[name] = {"errors": tested.utterance_errors, "lengths": tested.utterance_lengths}
    return row, details


@torch.inference_mode()
def _encoder_rtf(model: Recogniser, samples: Tensor) -> float:
    """The best of five passes over four pieces of 10 s, under the model's window."""
    batch = samples.tile(math.ceil(40 * SAMPLE_RATE / len(samples)))[: 40 * SAMPLE_RATE].view(4, -1)
    times = []
    for _ in range(5):
        began = time.perf_counter()
        model.encoder.encode(batch, context=model.config.window(None)).values.sum().item()
        times.append(time.perf_counter() - began)
    return min(times) / 40


def _listed(shares: Tensor) -> list[float | None]:
    return [None if math.isnan(share) else round(share, 3) for share in shares.tolist()]
