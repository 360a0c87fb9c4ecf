"""What each training strategy adds to a step, against a plain one on the same batches.

    python benchmarks/strategies.py

Each goes on from a shipped model, so that searches meet real posteriors. The times are one thread's
processor time, for the quicker of two runs of 20 steps.
"""

import time
from itertools import pairwise

import torch

import asrlab
from asrlab.presets import preset

STRATEGIES = {
    "plain": {},
    "semantic mask": {"semantic_mask": 0.15},
    "centre": {"centre": 0.1},
    "speaker variance": {"speaker_variance": 0.1},
    "speech coding": {"speech_coding": 0.2},
    "distillation": {"distillation": 1},
    "risk": {"risk": 1},
    "self-training": {"self_training": True},
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    speech = asrlab.load_corpus("starter").train[::4]
    for name in ("conformer-transducer", "was"):
        start, times = asrlab.load(name, "cpu"), {}
        base = preset(name).with_recipe(steps=40, rate=1e-4)
        for kind, changes in STRATEGIES.items():
            # Self-training hears the same speech, with a fifth of it labelled.
            labelled = speech[::5] if kind == "self-training" else speech
            needs = {
                "distillation": {"teacher": start},
                "self-training": {"unlabelled": [one for one in speech if one not in labelled]},
            }.get(kind, {})
            clock: list[float] = []
            asrlab.train(
                base.with_strategy(**changes),
                asrlab.corpora.Corpus("timed", labelled),
                start=start,
                device="cpu",
                callbacks=[lambda _, clock=clock: clock.append(time.thread_time())],
                **needs,
            )
            times[kind] = min(after - before for before, after in pairwise(clock)) / 20
            print(
                f"{name}, {kind}: {1000 * times[kind]:.0f} ms, {times[kind] / times['plain']:.2f}x",
                flush=True,
            )
