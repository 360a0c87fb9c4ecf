import io
import logging
import math

import av
import librosa
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from asrlab import load_audio
from asrlab.audio import (
    LogMel,
    as_wave,
    change_speed,
    log_mel,
    mel_filters,
    spec_augment,
    stretch,
    vary_channel,
    warp_bands,
)
from asrlab.audio.features import FLOOR
from asrlab.stages import Stream


def tone(rate=16_000, hz=440, seconds=1.0):
    return (
        0.5
        * torch.sin(2 * math.pi * hz * torch.arange(int(rate * seconds), dtype=torch.float64) / rate).float()
    )


def pitch(wave):
    return float(torch.fft.rfft(wave).abs().argmax()) * 16_000 / len(wave)


def encode(path, codec, rate, layout, seconds=1.0):
    channels = av.AudioLayout(layout).nb_channels
    samples = tone(rate, seconds=seconds).repeat_interleave(channels)[None].numpy()
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout=layout, options={"strict": "experimental"})
        frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.wav", "pcm_s16le", 44_100, "stereo"),
        ("a.wav", "pcm_u8", 8000, "mono"),
        ("a.wav", "pcm_mulaw", 8000, "mono"),
        ("a.wav", "pcm_s24le", 96_000, "5.1"),
        ("a.wav", "pcm_f32le", 22_050, "7.1"),
        ("a.flac", "flac", 48_000, "stereo"),
        ("a.mp3", "libmp3lame", 44_100, "stereo"),
        ("a.m4a", "aac", 44_100, "mono"),
        ("a.ogg", "vorbis", 32_000, "stereo"),
        ("a.opus", "libopus", 48_000, "stereo"),
        ("a.webm", "libopus", 48_000, "mono"),
    ],
)
def test_every_format_keeps_length_pitch_and_level(tmp_path, name, codec, rate, layout):
    wave = load_audio(encode(tmp_path / name, codec, rate, layout))
    lossless = codec.startswith(("pcm", "flac"))
    assert wave.dtype == torch.float32
    assert len(wave) == pytest.approx(16_000, abs=0 if lossless else 400)
    assert pitch(wave) == pytest.approx(440, abs=1)
    assert wave[2000:14_000].std() == pytest.approx(0.5 / math.sqrt(2), rel=0.06)


def test_sphere_is_read_exactly(tmp_path):
    samples = (tone() * 32767).to(torch.int16)
    fields = "sample_count -i 16000\nsample_n_bytes -i 2\nchannel_count -i 1\nsample_rate -i 16000\n"
    header = f"NIST_1A\n   1024\n{fields}sample_byte_format -s2 10\nend_head\n".encode().ljust(1024)
    (tmp_path / "a.sph").write_bytes(header + samples.numpy().astype(">i2").tobytes())
    assert torch.equal(load_audio(tmp_path / "a.sph"), samples / 32768)


@pytest.mark.parametrize("channels", [2, 3, 9, 16])
def test_channels_are_averaged_and_the_conversion_is_logged(write_wav, channels, caplog):
    samples = torch.zeros(16_000, channels)
    samples[:, -1] = tone()
    with caplog.at_level(logging.INFO):
        assert_close(load_audio(write_wav("a.wav", samples)), tone() / channels, atol=1e-4, rtol=0)
    assert f"{channels} channel" in caplog.text


def test_content_decides_the_format_not_the_name(tmp_path):
    path = encode(tmp_path / "a.flac", "flac", 16_000, "mono")
    expected = load_audio(path)
    assert torch.equal(load_audio(io.BytesIO(path.read_bytes())), expected)
    assert torch.equal(load_audio(path.rename(tmp_path / "résumé %d.MP3")), expected)


def test_joined_mp3_files_are_read_whole(tmp_path):
    parts = [
        encode(tmp_path / f"{rate}.mp3", "libmp3lame", rate, "mono").read_bytes() for rate in (44_100, 22_050)
    ]
    (tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    assert len(load_audio(tmp_path / "joined.mp3")) == pytest.approx(32_000, rel=0.1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", None, "no such file"),
        ("a.wav", b"", "empty"),
        ("a.wav", b"some notes\n" * 200, "not a readable audio file"),
        ("a.mp3", b"some notes\n" * 200, "not a readable audio file"),
        ("a.txt", b"some notes\n" * 200, "not a readable audio file|no audio track"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises((OSError, ValueError), match=f"{name}: .*({cause})"):
        load_audio(tmp_path / name)


def test_a_playlist_cannot_open_other_files(tmp_path, write_wav, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav("other.wav", tone())
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(ValueError, match="not a readable audio file"):
        load_audio("list.ffconcat")


def test_arrays_are_checked():
    assert_close(as_wave(np.array([[16384, -32768]], np.int16)), torch.tensor([0.5, -1.0]))
    for bad, cause in [
        (torch.zeros(2, 50), "mono"),
        (torch.tensor([0, torch.nan]), "NaN"),
        (np.arange(9), "float"),
    ]:
        with pytest.raises(ValueError, match=cause):
            as_wave(bad)


def test_features_equal_librosas():
    wave = 0.1 * torch.randn(200_123, generator=torch.Generator().manual_seed(0))
    assert_close(mel_filters().T, torch.from_numpy(librosa.filters.mel(sr=16_000, n_fft=512, n_mels=80)))
    power = librosa.feature.melspectrogram(
        y=wave.numpy(), sr=16_000, n_fft=512, hop_length=160, win_length=400, n_mels=80
    )
    assert_close(log_mel(wave), torch.from_numpy(np.log(power + FLOOR).T), atol=1e-3, rtol=0)


@pytest.mark.parametrize("size", [1, 159, 2561])
def test_features_in_pieces_equal_one_call(size):
    wave = torch.cat([1e-3 * torch.randn(1, 3000), torch.randn(1, 3000)], dim=1)
    stream = Stream(LogMel())
    pieces = [stream.push(piece) for piece in wave.split(size, dim=1)] + [stream.push(wave[:, :0], last=True)]
    assert_close(torch.cat(pieces, dim=1), log_mel(wave), atol=1e-4, rtol=0)


def test_features_ignore_padding():
    waves = torch.randn(2, 5000)
    waves[1, 3000:] = torch.nan
    assert_close(log_mel(waves, torch.tensor([5000, 3000]))[1, :19], log_mel(waves[1, :3000]))


def test_speed_changes_length_and_pitch():
    faster = change_speed(tone(), 1.25)
    assert (len(faster), pitch(faster)) == (12_800, 550)


def test_stretch_reads_a_ramp_at_the_given_speeds():
    ramp, speeds = torch.arange(50.0)[None, :, None].expand(2, -1, 3), torch.tensor([0.9, 1.1])
    assert_close(stretch(ramp, speeds, 40)[..., 0], torch.arange(40) * speeds[:, None])


def test_warping_scales_the_band_axis_within_its_limit():
    warped = warp_bands(torch.arange(80.0).expand(200, 2, -1), 0.1)
    factors = warped[:, 0, 10] / 10
    assert_close(warped[:, 1, :70], factors[:, None] * torch.arange(70))
    assert 0.9 <= factors.min() < 0.92 < 1.08 < factors.max() <= 1.1


def test_spec_augment_hides_whole_frames_and_bands_of_real_audio_only():
    torch.manual_seed(0)
    lengths = torch.tensor([300, 100] * 100)
    hidden = spec_augment(torch.ones(200, 300, 80), lengths, 15, 10, 2.0, fill=torch.zeros(80)) == 0
    assert not hidden[1::2, 100:].any()
    frames, bands = hidden[::2].all(2), hidden[::2].all(1)
    assert torch.equal(hidden[::2], frames[:, :, None] | bands[:, None, :])
    assert bands.sum(1).max() <= 30
    # Two runs a second, five frames long on average, less their overlaps.
    assert frames.float().mean() == pytest.approx(0.095, abs=0.012)


def test_a_channel_is_a_fixed_gain_per_band_unless_rough():
    features = torch.randn(20, 50, 80)
    assert_close(vary_channel(features, 0, 0), features)
    assert (vary_channel(features, 10, 0) - features).std(1).max() < 1e-3
    assert (vary_channel(features, 0, 1) - features)[..., :57].min() > -1e-4  # echo and noise only add


@pytest.mark.parametrize("claimed", [0, 100, 8001, 2**31 - 1, 2**32 - 1])
def test_a_wav_from_a_pipe_is_read_whole_whatever_length_it_claims(write_wav, claimed):
    path = write_wav("a.wav", torch.rand(16_000) - 0.5)
    whole, content = load_audio(path), path.read_bytes()
    sizes = (min(claimed + 36, 2**32 - 1).to_bytes(4, "little"), claimed.to_bytes(4, "little"))
    path.write_bytes(content[:4] + sizes[0] + content[8:40] + sizes[1] + content[44:])
    assert load_audio(path).equal(whole)


@pytest.mark.parametrize("tag", [b"LIST\x10\0\0\0INFOINAM\4\0\0\0ab\xe9\0", b"TAG" + b"\xe9" * 125])
def test_a_tag_after_a_wavs_samples_is_not_played(write_wav, tag):
    path = write_wav("a.wav", torch.zeros(1000))
    path.write_bytes(path.read_bytes() + tag)
    assert load_audio(path).equal(torch.zeros(1000))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.webm", "libopus"), ("a.wav", "pcm_s32le")],
)
def test_a_codec_does_not_move_the_sound(tmp_path, name, codec):
    burst = torch.zeros(48_000)
    burst[24_000:24_480] = tone(48_000)[:480]
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(burst[None].numpy(), "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert (load_audio(tmp_path / name).abs() > 0.1).nonzero()[0].item() == pytest.approx(8000, abs=16)


def test_a_file_past_the_limit_is_refused_before_it_is_decoded(write_wav, monkeypatch):
    path = write_wav("long.wav", tone(seconds=5))
    monkeypatch.setattr("asrlab.audio.loading.MAX_HOURS", 4 / 3600)
    monkeypatch.setattr("asrlab.audio.loading._frames", None)
    with pytest.raises(ValueError, match="longer than the limit"):
        load_audio(path)


def test_a_header_that_overstates_the_length_refuses_nothing(tmp_path):
    path = tmp_path / "a.flac"
    encode(path, "flac", 16_000, "mono")
    whole, content = load_audio(path), bytearray(path.read_bytes())
    content[22:26] = (13 * 3600 * 16_000).to_bytes(4, "big")  # the count of samples in STREAMINFO
    path.write_bytes(content)
    assert_close(load_audio(path), whole)
