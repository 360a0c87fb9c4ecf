"""Word times for a corpus that has none, the classical way: an HMM trained on it aligns it."""

import math
from dataclasses import replace

from asrlab.corpora import Corpus, Source, load_corpus, normalise, timed_words
from asrlab.models.evaluation import with_word_times
from asrlab.presets.classical import MONOPHONE
from asrlab.presets.run import train
from asrlab.training.processes import process_count

_MOST_UTTERANCES = 3000  # monophones gain nothing from more


def force_aligned(corpus: Source) -> Corpus:
    """The corpus with model-labelled times for the utterances that lack any. Those that it fails on get none.

    The aligner is `monophone`, on the training part. Unlike CTC, it has no lag and finds words' ends.
    """
    corpus = load_corpus(corpus)
    lacking = list(
        dict.fromkeys(one for one in corpus.utterances if normalise(one.text) and not timed_words(one))
    )
    if not lacking:
        return corpus
    if process_count() > 1:
        raise ValueError(f"{corpus.name}: this preset needs word times, and only one process can make them")
    some = corpus.for_training[:: math.ceil(len(corpus.for_training) / _MOST_UTTERANCES)]
    aligner = train(
        replace(MONOPHONE, lm=None), corpus.with_parts({"train": some}), device="cpu", callbacks=[]
    )
    timed = dict(zip(lacking, with_word_times(lacking, aligner)[0], strict=True))
    return corpus.with_parts(
        {name: [timed.get(one, one) for one in part] for name, part in corpus.parts.items()}
    )
