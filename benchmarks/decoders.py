"""LASO against autoregressive beam search, and parallel rescoring against an LSTM's, one utterance at a time.

    python benchmarks/presets.py FOLDER laso incremental
    python benchmarks/decoders.py FOLDER

`incremental` has LASO's encoder under a plain decoder, and is decoded offline here. The LSTM rescorer has
the Transformer's width, depth and own encoder, and random weights, since its time does not depend on them.
"""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import asrlab
from asrlab import Search
from asrlab.devices import device_name
from asrlab.models import Recogniser
from asrlab.models.decoders import make_decoder, scorer_for
from asrlab.models.offline import encode_all, search_all
from asrlab.stages import Frames


def milliseconds(run: Callable[[Any], object], items: Sequence[Any]) -> float:
    """For each item, in the best of three passes."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        for item in items:
            run(item)
        times.append(time.perf_counter() - began)
    return 1000 * min(times) / len(items)


def decoding(model: Recogniser, waves: list[torch.Tensor]) -> tuple[float, float]:
    """The search alone, and all of `transcribe`."""
    clips = encode_all(model, waves, model.config.window(None))
    search = milliseconds(lambda clip: search_all(model, [clip], model.config.search, 1), clips)
    return search, milliseconds(model.transcribe, waves)


def rescoring(model: Recogniser, kind: Any, waves: list[torch.Tensor]) -> float:
    assert model.config.decoder is not None
    decoder = make_decoder(
        replace(model.config.decoder, kind=kind), model.config.encoder, len(model.tokens)
    ).eval()
    clips = encode_all(model, waves, model.config.window(None))
    lists = [search_all(model, [clip], Search("transducer", 4, margin=30))[0] for clip in clips]

    def rescore(index: int) -> None:
        scorer = scorer_for(decoder)
        scorer.hear(Frames.of_one(clips[index]))
        scorer.totals(lists[index])

    return milliseconds(rescore, range(len(clips)))


if __name__ == "__main__":
    folder, beam_search = Path(sys.argv[1]), Search("attention", 10, length_penalty=1.0)
    laso, two_pass = asrlab.load(folder / "laso-0", "cpu"), asrlab.load("two-pass", "cpu")
    peers = {
        "the same encoder": asrlab.load(folder / "incremental-0", "cpu").with_search(beam_search),
        "speech-transformer": asrlab.load("speech-transformer", "cpu"),
    }
    print(device_name(torch.device("cpu")))
    with torch.inference_mode():
        for name in ("starter", "an4"):
            waves = [one.load() for one in asrlab.load_corpus(name).test[::2]]
            ours = decoding(laso, waves)
            print(f"{name}: LASO searches in {ours[0]:.1f} ms and transcribes in {ours[1]:.1f}")
            for peer, model in peers.items():
                figures = (
                    f"{slow:.1f} ms ({slow / fast:.1f}x)"
                    for slow, fast in zip(decoding(model, waves), ours, strict=True)
                )
                print(f"  beam search, {peer}:", *figures)
            parallel, recurrent = (rescoring(two_pass, kind, waves) for kind in ("transformer", "lstm"))
            print(f"  rescoring: {parallel:.1f} ms; by an LSTM {recurrent:.1f} ({recurrent / parallel:.1f}x)")
