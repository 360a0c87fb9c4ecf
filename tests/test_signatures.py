"""A model knows the recordings that it was trained on, by their sound."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest
import torch

import asrlab
from asrlab.audio import load_audio, log_mel
from asrlab.audio.signatures import among, signature
from asrlab.cli import main
from asrlab.models import save, shipped_models


def encode(wave, path, codec, rate):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(wave.numpy()[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def test_a_copy_is_found_in_any_form_and_the_same_text_is_not(tiny_preset, few, starter, tmp_path):
    save(asrlab.train(tiny_preset, few, steps=1, device="cpu", callbacks=[]), tmp_path / "model", half=True)
    forms = [
        ("a.wav", "pcm_s16le", 8000),
        ("b.flac", "flac", 44_100),
        ("c.mp3", "mp3", 22_050),
        ("d.m4a", "aac", 48_000),
    ]
    copies = [
        replace(one, audio=encode(load_audio(one.audio) / 3, tmp_path / name, *form), text="other words")
        for one, (name, *form) in zip(few.train, forms, strict=False)
    ]
    same_text = [replace(other, text=one.text) for one, other in zip(few.train, starter.dev, strict=False)]
    scores = asrlab.evaluate(asrlab.load(tmp_path / "model", "cpu"), same_text + copies)
    assert scores.trained_on == tuple(copies)
    assert "trained on 4 of them" in repr(scores)


def test_silence_and_empty_audio_match_nothing():
    quiet = np.stack([signature(log_mel(torch.zeros(16_000))), signature(torch.zeros(0, 80))])
    assert not among(quiet, quiet).any()


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_knows_its_training_part_from_its_test_part(name, starter):
    parts = (starter.train[::20], starter.test[::2])
    seen, unseen = (np.stack([signature(log_mel(load_audio(one.audio))) for one in part]) for part in parts)
    known = asrlab.load(name, "cpu").trained_on
    assert among(seen, known).all() and not among(unseen, known).any()


def test_the_command_says_so(starter, tmp_path, capsys):
    rows = [{"audio": str(one.audio), "text": one.text} for one in (starter.train[0], starter.test[0])]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    main(["evaluate", str(tmp_path / "mine.jsonl"), "--json"])
    printed = capsys.readouterr()
    assert json.loads(printed.out)["trained_on"] == [rows[0]["audio"]] and "trained on 1 of" in printed.err
