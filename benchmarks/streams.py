"""Streaming models fed 320 ms at a time on one thread, under their own search: speed, errors and delay.

    python benchmarks/streams.py [MODEL...]

The speed is for starter's test part joined into one stream; the delays are for its utterances apart.
"""

import sys
import time

import numpy as np
import torch

import asrlab

CHUNK = 320 * 16

if __name__ == "__main__":
    torch.set_num_threads(1)
    said = asrlab.load_corpus("starter").test
    wave = torch.cat([asrlab.load_audio(one.audio) for one in said])
    for name in sys.argv[1:] or ["english", "chunk-sae", "triggered"]:
        model = asrlab.load(name, "cpu")
        live, times = model.stream(), []
        scores = asrlab.evaluate(model, said, live.context)
        for piece in wave.split(CHUNK):
            began = time.thread_time()
            live.push(piece)
            times.append(1000 * (time.thread_time() - began))
        joined = asrlab.error_rate(" ".join(scores.references), live.finish().text)
        print(
            f"{model.card['preset']}: {320 / np.mean(times):.0f}× real time, 99% of pushes within "
            f"{np.percentile(times, 99):.0f} ms; WER {scores.wer:.1%} apart, {joined:.1%} joined; "
            f"look-ahead {model.look_ahead(live.context)}; delay {scores.delay}",
            flush=True,
        )
