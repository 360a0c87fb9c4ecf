"""LASO against autoregressive beam search, and parallel rescoring against an LSTM's, one utterance at a time.

    asrlab ablate decoders --corpus an4 --seeds 1 --out FOLDER
    python benchmarks/decoders.py FOLDER

The times are one thread's processor time, for an utterance of AN4's test part.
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
from asrlab.models import Recogniser
from asrlab.models.decoders import scorer_for
from asrlab.models.offline import encode_all, search_all
from asrlab.stages import Frames
from asrlab.studies import read_results


def milliseconds(run: Callable[[Any], object], items: Sequence[Any]) -> float:
    """For each item, in the best of three passes."""
    times = []
    for _ in range(3):
        began = time.thread_time()
        for item in items:
            run(item)
        times.append(time.thread_time() - began)
    return 1000 * min(times) / len(items)


def decoding(model: Recogniser, waves: list[torch.Tensor]) -> tuple[float, float]:
    """The search alone, and all of `transcribe`."""
    clips = encode_all(model, waves, model.config.window(None))
    search = milliseconds(lambda clip: search_all(model, [clip], model.config.search, 1), clips)
    return search, milliseconds(model.transcribe, waves)


def rescoring(model: Recogniser, waves: list[torch.Tensor]) -> float:
    """Of the first pass's best four, with the decoder's own encoder layer."""
    clips = encode_all(model, [model.with_tail(wave) for wave in waves], model.config.window(None))
    lists = search_all(model, clips, Search("transducer", 4, margin=30))

    def rescore(index: int) -> None:
        scorer = scorer_for(model.decoder)
        scorer.hear(Frames.of_one(clips[index]))
        scorer.totals([one._replace(row=0) for one in lists[index]])

    return milliseconds(rescore, range(len(clips)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    runs = read_results(folder / "decoders.csv").runs
    laso, usual, parallel, recurrent = (
        asrlab.load(folder / "runs" / runs[name][max(runs[name])]["run"], "cpu")
        for name in ("LASO", "autoregressive", "Transformer rescorer", "LSTM rescorer")
    )
    waves = [one.load() for one in asrlab.load_corpus("an4").test[::2]]
    with torch.inference_mode():
        ours = decoding(laso, waves)
        print(f"LASO searches in {ours[0]:.1f} ms and transcribes in {ours[1]:.1f}")
        for beam in (4, 10):
            theirs = decoding(usual.with_search(replace(usual.config.search, beam=beam)), waves)
            pairs = zip(theirs, ours, strict=True)
            print(f"a beam of {beam}:", *(f"{slow:.1f} ms ({slow / fast:.1f}x)" for slow, fast in pairs))
        fast, slow = rescoring(parallel, waves), rescoring(recurrent, waves)
        print(f"rescoring: {fast:.1f} ms; by an LSTM {slow:.1f} ({slow / fast:.1f}x)")
