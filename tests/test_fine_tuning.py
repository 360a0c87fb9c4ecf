from dataclasses import replace

import pytest
import torch

import asrlab
from asrlab.corpora import Corpus
from asrlab.presets import fine_tuning

OPTIONS = {"device": "cpu", "callbacks": []}


@pytest.mark.parametrize("name", ["english", "triggered", "conformer-transducer"])
def test_known_letters_keep_their_weights_under_a_new_alphabet(name, few):
    start = asrlab.load(name, "cpu")
    # "0" sorts before the letters, so every one of them moves to another row.
    corpus = Corpus("new", train=(*few.train, replace(few.train[0], text="0 Größe 好")))
    still = fine_tuning(start).with_recipe(
        rate=0.0, batching=replace(fine_tuning(start).recipe.batching, seconds=4)
    )
    model = asrlab.train(still, corpus, steps=1, start=start, **OPTIONS)
    assert {"0", "ß", "好"} < set(model.config.symbols) and len(model.trained_on) == len(start.trained_on)
    clip = few.train[1]
    assert model.transcribe(clip.audio).text == start.transcribe(clip.audio).text == clip.text


def test_a_folder_resumes_only_from_the_same_start(tiny_preset, few, tmp_path):
    first, other = (asrlab.train(tiny_preset, few, steps=1, seed=seed, **OPTIONS) for seed in (0, 1))
    before = first.head.weight.clone()
    tuned = asrlab.fine_tune(first, few, tmp_path, steps=2, **OPTIONS)
    assert torch.equal(first.head.weight, before) and not torch.equal(tuned.head.weight, before)
    assert tuned.card["recipe"]["batching"]["contexts"] == first.card["recipe"]["batching"]["contexts"]
    with pytest.raises(ValueError, match="differs in its start"):
        asrlab.fine_tune(other, few, tmp_path, steps=2, **OPTIONS)
    with pytest.raises(ValueError, match="differs from the preset"):
        asrlab.train(tiny_preset.with_encoder(width=16), few, start=first, **OPTIONS)
