"""What each training strategy adds to a step, against a plain one on the same batches.

    python benchmarks/strategies.py

Each goes on from the shipped `conformer-transducer`, and from `was`, so that searches meet real posteriors.
"""


import asrlab
from asrlab.presets import preset

STRATEGIES = {
    "plain": {},
    "semantic mask": {"semantic_mask": 0.15},
    "centre": {"centre": 0.1},
    "speaker variance": {"speaker_variance": 0.1},
    "distillation": {"distillation": 1},
    "risk": {"risk": 1},
    "self-training": {"self_training": True},
}

if __name__ == "__main__":
    speech = asrlab.load_corpus("starter").train[::2]
    for name in ("conformer-transducer", "was"):
        start, times = asrlab.load(name), {}
        base = preset(name).with_recipe(steps=80, rate=1e-4)
        for kind, changes in STRATEGIES.items():
            # Self-training hears the same speech, with a fifth of it labelled.
            labelled = speech[::5] if kind == "self-training" else speech
            needs = {
                "distillation": {"teacher": start},
                "self-training": {"unlabelled": [one for one in speech if one not in labelled]},
            }.get(kind, {})
            reports: list = []
            corpus = asrlab.corpora.Corpus("timed", labelled)
            asrlab.train(
                base.with_strategy(**changes), corpus, start=start, callbacks=[reports.append], **needs
            )
            times[kind] = (reports[-1].seconds - reports[1].seconds) / (reports[-1].step - reports[1].step)
            print(
                f"{name}, {kind}: {1000 * times[kind]:.0f} ms, {times[kind] / times['plain']:.2f}x",
                flush=True,
            )
