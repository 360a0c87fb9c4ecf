"""What is recorded of each trained model. It is the same in every study, so that they can share runs."""

import math
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.blocks import suppression_shares
from asrlab.corpora import Corpus, read_sounds
from asrlab.models import Recogniser, evaluate
from asrlab.models.voices import repeated_speakers, voices

UNLEARNED_CER = 0.6  # a model that ignores the audio gets 0.7 or more
_SAMPLED = 24  # test utterances, for the encoder's speed and for suppression
_VOICED = 300


def measure(model: Recogniser, corpus: Corpus) -> dict[str, Any]:
    """The "row" of results.csv, and the "details" that are lists. docs/studies.md describes both."""
    dev, test = evaluate(model, corpus.dev), evaluate(model, corpus.test)
    sample = corpus.test[:: math.ceil(len(corpus.test) / _SAMPLED)]
    waves = [model.place(wave[: 15 * SAMPLE_RATE]) for _, wave in read_sounds([one.clip for one in sample])]
    gaussians = model.hmm.mixtures.buffers() if model.hmm and model.hmm.mixtures else ()
    row = {
        "params": sum(weight.numel() for weight in (*model.parameters(), *gaussians)),
        "wer": float(test.wer),
        "cer": float(test.cer),
        "device": model.card["device"],
        "status": "ok" if float(dev.cer) < UNLEARNED_CER else "unlearned",
        "dev_wer": float(dev.wer),
        "dev_cer": float(dev.cer),
        "leaked": len(test.trained_on or ()),
        "skipped": model.card["skipped"],
        "train_seconds": model.card["seconds"],
        "look_ahead_ms": model.look_ahead().mean_ms,
        "word_delay_ms": 1000 * test.delay.median if test.delay else None,
        "rtf": test.real_time_factor,
        "encoder_rtf": _encoder_rtf(model, torch.cat(waves)),
    }
    if test.offsets:
        starts, ends = 1000 * np.abs(test.offsets).mean(0)
        row |= {
            "start_error_ms": float(starts),
            "end_error_ms": float(ends),
            "lag_ms": 1000 * model.config.lag,
        }
    details: dict[str, Any] = {
        name: {"errors": rate.utterance_errors, "lengths": rate.utterance_lengths}
        for name, rate in [("wer", test.wer), ("cer", test.cer)]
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
        shares = suppression_shares(map(model.attention, heard), reach=50)
        row |= {"suppressed_first": float(shares.by_layer[0]), "suppressed_last": float(shares.by_layer[-1])}
        details["suppressed"] = {
            "by_layer": _listed(shares.by_layer),
            "by_offset": [_listed(layer) for layer in shares.by_offset],
            "frame_ms": model.encoder.frame_ms,
        }
    return {"row": row, "details": details}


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
