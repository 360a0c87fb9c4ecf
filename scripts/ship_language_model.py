"""Make data/language-models/english.npz: a trigram of LibriSpeech's, AN4's and starter's training text.

    python scripts/ship_language_model.py TRAIN_CLEAN_100

The argument is train-clean-100's transcripts as a text file, or the corpus `librispeech-100`.
"""

import sys
from dataclasses import replace

import asrlab
from asrlab.corpora import normalise
from asrlab.paths import DATA
from asrlab.presets import read_sentences

STEPS_PER_NAT = 32  # rounded scores compress to a third

if __name__ == "__main__":
    # The two LibriSpeech sets share utterances, and repeats would spoil Kneser-Ney's discounts.
    books = dict.fromkeys(map(normalise, read_sentences(sys.argv[1], "libri-11h")))
    model = asrlab.train_lm([*books, *read_sentences("an4", "starter")], order=3, prune=1)
    rounded = {
        name: (getattr(model, name) * STEPS_PER_NAT).round() / STEPS_PER_NAT
        for name in ("scores", "back_offs")
    }
    (DATA / "language-models").mkdir(exist_ok=True)
    asrlab.save_lm(replace(model, **rounded), DATA / "language-models/english.npz")
    print(model)
