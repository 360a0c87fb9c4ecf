"""How far a model's aligned words are from known times.

    python benchmarks/word_times.py [TIMES.csv] [--model NAME]

It scores starter's test part, or LibriSpeech test-clean against a CSV of utterance, word, start and end.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

import asrlab
from asrlab.corpora import Word

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("times", nargs="*")
    parser.add_argument("--model", default="english")
    arguments = parser.parse_args()
    model, known = asrlab.load(arguments.model), defaultdict(list)
    for path in arguments.times:
        for row in csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()):
            known[row["utterance"]].append(Word(row["word"], float(row["start"]), float(row["end"])))
    errors = []
    for utterance in asrlab.load_corpus("libri-11h" if known else "starter").test:
        if truths := utterance.words or known.get(utterance.audio.stem):
            timed = model.align(utterance.audio, utterance.text).words
            for true in truths:
                pairs = [
                    (word.start - true.start, word.end - true.end) for word in timed if word.text == true.text
                ]
                errors.append(min(pairs, key=lambda pair: abs(sum(pair))))
    for name, column in zip(("start", "end"), 1000 * np.array(errors).T, strict=True):
        median, worst = np.percentile(np.abs(column), [50, 90])
        print(f"{len(column)} words, {name}: median {median:.0f} ms off, 90th percentile {worst:.0f} ms")
