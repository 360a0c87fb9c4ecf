"""People who talk at once: mixtures, the two ways to train on them, and their scores."""

import random
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import asrlab
from asrlab.audio import log_mel
from asrlab.corpora import Characters
from asrlab.corpora.overlapping import draw_starts, overlapped
from asrlab.metrics import speaker_error_rate
from asrlab.models import Recogniser
from asrlab.presets import preset
from asrlab.presets.speakers import with_outputs
from asrlab.presets.transfer import inherit
from asrlab.stages import Frames
from asrlab.training import Batch, Encoded, Examples, ctc_term
from asrlab.training.mixtures import Mixtures, permutation_invariant


def random_texts(draw):
    return [" ".join(draw.choices("abcd", k=draw.randint(1, 6))) for _ in range(draw.randint(1, 4))]


def test_the_rate_is_the_least_over_all_orders():
    draw = random.Random(0)
    for _ in range(40):
        said, heard = random_texts(draw), random_texts(draw)
        padded = [[*texts, *[""] * (4 - len(texts))] for texts in (said, heard)]
        least = min(asrlab.error_rate(padded[0], order).errors for order in permutations(padded[1]))
        assert speaker_error_rate([said], [heard]).utterance_errors == (least,)


def test_the_rate_agrees_with_meeteval():
    wer, draw = pytest.importorskip("meeteval.wer"), random.Random(1)
    pairs = [(random_texts(draw), random_texts(draw)) for _ in range(100)]
    theirs, ours = (
        [wer.cp_word_error_rate(*pair) for pair in pairs],
        speaker_error_rate(*zip(*pairs, strict=True)),
    )
    assert ours.utterance_errors == tuple(one.errors for one in theirs)
    assert float(ours) == pytest.approx(sum(theirs).error_rate)


def test_each_speaker_starts_after_the_gap_and_overlaps_another():
    lengths = np.random.default_rng(0).integers(60, 400, (500, 3))
    starts = draw_starts(lengths, 50, np.random.default_rng(1))
    assert (np.diff(starts) >= 50).all()
    assert (starts[:, 1:] < np.maximum.accumulate(starts + lengths, axis=1)[:, :-1]).all()


def test_added_powers_are_close_to_the_features_of_added_samples(few):
    tokens = Characters.from_texts([" ¦", *(one.text for one in few.train)])
    mixtures = Mixtures(Examples(few.train, tokens), 3, tokens.encode(" ¦ "), seed=0)
    index = int(np.argmax(mixtures._counts))
    chosen, (features, labels) = [few.train[row] for row in mixtures._rows[index]], mixtures.joined([index])
    wave = torch.zeros(160 * len(features))
    for one, start in zip(chosen, 160 * mixtures._starts[index], strict=True):
        wave[start : start + len(one.load())] += one.load()
    assert tokens.decode(labels) == " ¦ ".join(one.text for one in chosen)
    assert len({one.speaker for one in chosen}) == 3 and set(mixtures._counts) == {1, 2, 3}
    assert (log_mel(wave)[:-1] - torch.from_numpy(features)).abs().median() < 0.1


@pytest.mark.parametrize("outputs", [2, 3])
def test_pit_takes_the_best_of_all_assignments(outputs):
    tokens, texts = Characters(tuple(" ab¦")), ["ab a ¦ b", "bb", "a ¦ ba b ¦ aab"][:outputs]
    system = with_outputs(preset("sot").with_encoder(width=8, heads=2), outputs)
    model, labels = (
        Recogniser(system.model_config(tokens)),
        [torch.tensor(tokens.encode(text)) for text in texts],
    )
    frames = Frames(5 * torch.randn(outputs, 12, 8 * outputs), torch.tensor([12, 9, 11][:outputs]))
    targets = torch.nn.utils.rnn.pad_sequence(labels, batch_first=True)
    batch = Batch(None, None, targets, torch.tensor(list(map(len, labels))), asrlab.Context())
    ours = ctc_term(permutation_invariant(Encoded(model, batch, frames), change=4)).view(outputs, -1).sum(1)

    def loss(values, text):
        said = torch.tensor(tokens.encode(text), dtype=torch.long)
        return F.ctc_loss(
            model.head(values).log_softmax(-1), said, (len(values),), (len(said),), reduction="sum"
        )

    for row, text in enumerate(texts):
        own, each = frames.values[row, : frames.lengths[row]].chunk(outputs, 1), [*text.split(" ¦ "), "", ""]
        assert_close(ours[row], min(sum(map(loss, own, order)) for order in permutations(each[:outputs])))


def test_mixtures_are_scored_in_their_best_order_and_counted(starter, english, tmp_path, monkeypatch):
    made = overlapped(starter.dev[:6], tmp_path)
    assert [one.text.count("¦") for one in made] == [0] * 6 + [1] * 6 + [2] * 6
    answers = [asrlab.models.Transcript(" ¦ ".join(one.text.split(" ¦ ")[:2][::-1]), ()) for one in made]
    monkeypatch.setattr(english, "transcribe_all", lambda *_: answers)
    scores = asrlab.evaluate(english, made)
    assert scores.by_speakers.counted.tolist() == [1, 1, 0] and scores.by_speakers.wer.tolist()[:2] == [0, 0]
    assert (
        scores.wer.errors
        == scores.wer.deletions
        == sum(len(one.text.split(" ¦ ")[2].split()) for one in made[12:])
    )


def test_every_output_starts_as_a_model_of_one_speaker():
    sot, wave = preset("sot").with_encoder(width=16, layers=2), torch.randn(8000)
    one = Recogniser(sot.model_config(Characters(("a", "b"))))
    several = Recogniser(with_outputs(sot, 2).model_config(Characters(("a", "b", "¦"))))
    inherit(several, one)
    for output in range(2):
        assert_close(several.for_speaker(output).logits(wave)[:, :3], one.logits(wave))


def test_what_cannot_be_mixed_is_refused(few):
    alone = few.with_parts({"train": [replace(one, speaker="") for one in few.train]})
    with pytest.raises(ValueError, match="as many speakers"):
        asrlab.train("sot", alone)
    with pytest.raises(ValueError, match="in characters"):
        asrlab.train(replace(preset("sot"), subwords=60), few)
    with pytest.raises(ValueError, match="cannot stream"):
        Recogniser(preset("pit").model_config(Characters(("a",)))).stream()
