"""The small models keep the promises on their cards."""

import random
import re
import statistics
from dataclasses import replace
from functools import cache

import pytest
import torch

import asrlab
from asrlab.models import shipped_models
from asrlab.paths import DATA
from asrlab.presets import preset

SMALL = [
    "chunk-sae",
    "conformer-transducer",
    "speech-transformer",
    "triggered",
    "was",
    "augmented-memory",
    "scout",
    "two-pass",
]
STREAMING = ["chunk-sae", "triggered", "augmented-memory", "scout"]
load = cache(lambda name: asrlab.load(name, "cpu"))


def test_they_fit_their_budget_and_match_their_presets():
    assert shipped_models() == sorted([*SMALL, "english"])
    assert (
        sum(path.stat().st_size for path in (DATA / "models").glob("*/*")) <= 25e6
    )  # with the later notebooks' 5 MB
    for name in SMALL:
        config, wanted = load(name).config, preset(name)
        own, search = config.search, wanted.search
        search = search.with_lm(own.lm, lm_weight=own.lm_weight, bonus=own.bonus) if own.lm else search
        assert (config.encoder, own, config.decoder) == (wanted.encoder, search, wanted.decoder)
        assert load(name).card["steps"] == wanted.recipe.steps


@pytest.mark.parametrize("name", SMALL)
def test_the_score_on_starter_is_the_cards(name):
    wer = float(asrlab.evaluate(load(name), "starter").wer)
    assert wer <= 0.1 and wer == pytest.approx(load(name).card["scores"]["starter_wer"], abs=0.005)


@pytest.mark.parametrize("name", STREAMING)
def test_a_stream_shows_each_word_when_it_is_said_to_be_available(name, starter):
    model, wave = load(name), asrlab.load_audio(starter.dev[1].audio)
    expected, live, since = model.transcribe(wave), model.stream(), {}
    for count, piece in enumerate(wave.split(160), start=1):
        text = live.push(piece).text
        starts = [match.end() for match in re.finditer(r"\S+", expected.text)]
        since = {end: since.get(end, count / 100) for end in starts if text.startswith(expected.text[:end])}
    assert len(since) >= len(expected.words) - 3
    assert list(since.values()) == pytest.approx(expected.available[: len(since)], abs=0.0101)
    assert live.finish() == expected


@pytest.mark.parametrize("name", STREAMING)
def test_a_long_stream_ends_with_the_offline_words(name, starter):
    model, draw = load(name), random.Random(0)
    wave = torch.cat([asrlab.load_audio(one.audio) for one in starter.dev[:8]])
    live, heard = model.stream(), 0
    while heard < len(wave):
        size = draw.choice([1, 159, 2561, 9000, 50_000])
        live.push(wave[heard : heard + size])
        heard += size
    assert live.finish() == model.transcribe(wave)


@pytest.mark.parametrize("name", SMALL)
def test_sounds_with_no_speech_give_no_text(name):
    seconds, noise = torch.arange(320_000) / 16_000, torch.randn(320_000)
    hum, beeps = (314 * seconds).sin() / 10, (2764 * seconds).sin() / 5 * (3 * seconds % 1 < 0.5)
    sounds = [torch.zeros(0), noise[:320] / 10, torch.zeros(320_000), noise / 1000, noise / 30, hum, beeps]
    assert [heard.text for heard in load(name).transcribe_all(sounds)] == [""] * len(sounds)


@pytest.mark.parametrize("name", SMALL)
def test_speech_it_was_not_made_for_gives_no_loop(name):
    for heard in load(name).transcribe_all([one.audio for one in asrlab.load_corpus("demos").utterances]):
        assert not re.search(r"(.{3,})\1{3}", heard.text) and len(heard.text) < 200


@pytest.mark.parametrize("name", SMALL)
def test_a_long_recording_is_transcribed_and_aligned_to_its_end(name, starter):
    said = [one for one in starter.dev + starter.train if one.speaker == starter.dev[0].speaker][:20]
    waves = [torch.cat([asrlab.load_audio(one.audio), torch.zeros(8000)]) for one in said]
    model, text, wave = load(name), " ".join(one.text for one in said), torch.cat(waves)
    assert float(asrlab.error_rate(text, model.transcribe(wave).text)) < 0.15
    starts = [sum(map(len, waves[:n])) / 16_000 for n in range(len(said))]
    middles = [
        start + (word.start + word.end) / 2
        for start, one in zip(starts, said, strict=True)
        for word in one.words
    ]
    timed = model.align(wave, text).words
    assert (
        statistics.median(
            abs((word.start + word.end) / 2 - true) for word, true in zip(timed, middles, strict=True)
        )
        < 0.12
    )


@pytest.mark.parametrize(
    ("name", "parts"),
    [("chunk-sae", {"ctc": 0.5, "attention": 0.5, "lm": 0.15}), ("conformer-transducer", {"transducer": 1})],
)
def test_an_n_best_list_gives_each_scorers_part(name, parts, starter):
    model, clip = load(name), starter.dev[0].audio
    found = model.n_best(clip, search=replace(model.config.search, beam=5, margin=30))
    assert len({heard.text for heard in found}) == len(found) > 2
    assert [heard.score for heard in found] == sorted((heard.score for heard in found), reverse=True)
    for heard in found:
        assert heard.score - model.config.search.bonus * len(heard.tokens) == pytest.approx(
            sum(weight * heard.scores[part] for part, weight in parts.items()), abs=1e-3
        )
        assert "".join(token.text for token in heard.tokens).split() == heard.text.split()


def test_delays_count_from_the_corpus_or_from_another_model(english, starter):
    own, aligned = (
        asrlab.evaluate(load("triggered"), starter.dev[:10], times=times).delay for times in (None, english)
    )
    assert (own.reference, aligned.reference) == ("the corpus's times", "the alignments of english")
    assert 0.2 < own.median <= own.p90 < 1 and aligned.median == pytest.approx(own.median, abs=0.1)
    assert asrlab.evaluate(load("was"), starter.dev[:2]).delay is None
