"""Each stage of a meeting, against the simulation's truth or its own equations."""

import json
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from scipy.signal import resample_poly
from torch.testing import assert_close

import asrlab
from asrlab.audio import SAMPLE_RATE, write_wav
from asrlab.cli import main
from asrlab.meeting import (
    Microphone,
    Pipeline,
    Turn,
    enhance,
    simulate,
    transcribe_meeting,
    without_duplicates,
)
from asrlab.meeting.diarisation import centres, steady_path
from asrlab.meeting.pipeline import open_microphones, said_by_each
from asrlab.meeting.separation import ban, beamformer, guided_masks
from asrlab.metrics import speaker_error_rate
from asrlab.studies import meetings
from asrlab.views.widgets.meeting_viewer import STAGES, MeetingViewer


@pytest.fixture(scope="module")
def room(starter):
    return simulate([one for one in starter.test if one.speaker.startswith("piper")], seed=1, seconds=18)


@pytest.fixture(scope="module")
def meeting(room, english):
    return transcribe_meeting(room.recordings, english)


def test_each_clock_is_within_ten_ms_of_every_direct_path(room, meeting):
    found = np.array([(one.start, one.ppm) for one in meeting.microphones])
    paths = room.starts - room.delays
    assert np.ptp(room.starts) > 10
    assert abs(found[:, 0] - found[0, 0] - (paths - paths[:, :1])).max() < 0.01
    assert found[:, 1] - found[0, 1] == pytest.approx(room.ppms - room.ppms[0], abs=5)


def test_four_microphones_find_the_speakers_and_beat_one(room, meeting, english):
    alone, said = transcribe_meeting(room.recordings[:1], english), [said_by_each(room.turns)]
    errors = [speaker_error_rate(said, [one.by_speaker], "char").errors for one in (meeting, alone)]
    assert len(meeting.by_speaker) == 3 and errors[0] < 0.8 * errors[1]


def test_the_command_takes_any_rates_and_names_what_it_leaves_out(room, starter, tmp_path, capsys):
    from scipy.io import wavfile

    files = [tmp_path / f"{name}.wav" for name in ("phone", "laptop", "muted", "elsewhere")]
    write_wav(files[0], room.recordings[0])
    wavfile.write(files[1], 44_100, resample_poly(room.recordings[1][: -3 * SAMPLE_RATE], 441, 160))
    write_wav(files[2], np.zeros(5 * SAMPLE_RATE, np.float32))
    write_wav(files[3], torch.cat([one.load() for one in starter.dev[:6]]).numpy())
    assert main(["meeting", *map(str, files), "--speakers", "3", "--json"]) == 1
    out, err = capsys.readouterr()
    assert {json.loads(line)["speaker"] for line in out.splitlines()} == {1, 2, 3}
    assert "muted.wav: it is silent" in err and "elsewhere.wav: it shares no sound" in err
    assert "phone" not in err and "laptop" not in err


def test_recordings_that_cannot_be_a_meeting_are_refused(room, starter):
    with pytest.raises(ValueError, match="recording 1, recording 2: no two of these heard the same talk"):
        open_microphones([room.recordings[0], starter.dev[0].load()], Pipeline())
    with pytest.raises(ValueError, match="recording 1: it is silent"):
        open_microphones([0.01 * torch.randn(SAMPLE_RATE)], Pipeline())
    with pytest.raises(ValueError, match="a list of 1 to 16"):
        open_microphones("one.wav", Pipeline())


def test_a_missing_package_is_named_before_any_work(english, monkeypatch):
    monkeypatch.setitem(sys.modules, "nara_wpe.wpe", None)
    with pytest.raises(OSError, match="pip install nara-wpe"):
        transcribe_meeting(["no such file.wav"], english)


@pytest.mark.parametrize("sizes", [(200,), (100, 100), (150, 150, 12), (40,) * 7])
def test_speakers_are_counted_even_if_one_says_little(sizes):
    points = 1.4 * np.eye(64)[np.repeat(range(len(sizes)), sizes)]
    assert len(centres(points + np.random.default_rng(0).normal(0, 0.1, points.shape), None)) == len(sizes)


def test_the_steady_path_is_the_cheapest_of_all():
    costs = np.random.default_rng(0).uniform(0, 2, (6, 3))

    def total(path):
        return costs[range(6), path].sum() + np.count_nonzero(np.diff(path))

    assert total(steady_path(costs)) == pytest.approx(min(map(total, np.ndindex(*[3] * 6))))


def test_masks_follow_the_equations_of_em():
    torch.manual_seed(0)
    spectra, active = torch.randn(1, 60, 3, dtype=torch.cdouble), torch.ones(3, 60, dtype=torch.bool)
    active[0, 40:] = active[1, :20] = False
    z, masks, forms = (
        spectra[0] / spectra[0].norm(dim=1, keepdim=True),
        active / active.sum(0),
        torch.ones(3, 60),
    )
    for _ in range(3):
        likely = torch.zeros(3, 60)
        for k in range(3):
            shape = 3 * sum(masks[k, t] / forms[k, t] * z[t].outer(z[t].conj()) for t in range(60))
            shape = shape / masks[k].sum()
            forms[k] = torch.stack([(one.conj() @ shape.inverse() @ one).real for one in z])
            likely[k] = active[k] * masks[k][active[k]].mean() / (shape.det().real * forms[k] ** 3)
        masks = likely / likely.sum(0)
    assert_close(guided_masks(spectra, active, 3)[0].float(), masks, atol=1e-3, rtol=0)


def test_the_beamformer_passes_its_source_and_cancels_another():
    torch.manual_seed(0)
    wanted, other = torch.randn(2, 4, dtype=torch.cdouble)
    noise = (other.outer(other.conj()) + 1e-3 * torch.eye(4))[None]
    weights = beamformer(wanted.outer(wanted.conj())[None], noise)
    assert (weights[0].conj() @ wanted - wanted).abs().min() < 1e-6
    assert abs(weights[0].conj() @ other) < 0.01
    assert_close(
        abs(ban(weights, noise) * (weights[0].conj() @ wanted))[0], wanted.norm() / 2, atol=0.02, rtol=0
    )


def test_only_anothers_words_at_the_same_time_are_duplicates():
    long, echo = Turn(0, 0, 4, "turn on the kitchen light"), Turn(1, 1, 3, "on the kitten")
    others = [Turn(2, 2, 5, "call the doctor"), Turn(1, 6, 8, "on the kitchen")]
    assert without_duplicates([echo, *others, long]) == [long, *others]


def test_a_turn_takes_no_more_memory_in_a_long_meeting(room):
    def peak(repeats):
        microphones = [
            Microphone.of(np.tile(own[: 20 * SAMPLE_RATE], repeats), "") for own in room.recordings[:2]
        ]
        enhance(microphones, turn := Turn(0, 8, 10), [turn])
        tracemalloc.start()
        enhance(microphones, turn, [turn])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < 1.2 * peak(1)


def test_the_viewer_plays_something_else_after_each_stage(meeting, english):
    viewer, sounds = MeetingViewer(meeting, english, turn=1), set()
    for stage in STAGES:
        viewer.stage = stage
        sounds.add(bytes(viewer._audio["wav"]))
    assert len(sounds) == len(STAGES)


def test_the_study_writes_its_table_and_resumes(starter, english, room, tmp_path, monkeypatch):
    kept = {name: meetings.SETUPS[name] for name in ("4 microphones", "best microphone, whole")}
    monkeypatch.setattr(meetings, "SETUPS", kept)
    monkeypatch.setattr(meetings, "CLAIMS", meetings.CLAIMS[:1])
    monkeypatch.setattr(meetings, "simulate", lambda *_, **__: room)
    first = asrlab.ablate("meeting", starter, tmp_path, seeds=1, model=english)
    monkeypatch.setattr(meetings, "simulate", None)
    again = asrlab.ablate("meeting", starter, tmp_path, seeds=1, model=english)
    assert again.table.equals(first.table) and first.variants == list(kept)
    assert (tmp_path / "meeting.png").exists()
