"""Still pictures of speech, masks, attention and alignments. Each returns a matplotlib figure."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.image import AxesImage
from torch import Tensor

from asrlab.audio import HOP, SAMPLE_RATE, Audio, as_wave, log_mel
from asrlab.audio.features import FLOOR, band_edges, hz_to_mel
from asrlab.corpora import Characters, Word
from asrlab.masks import Context
from asrlab.models.lattices import Lattice
from asrlab.views.figure import BLUE, LINES, MASK, RED, SOUND, WEIGHTS, Picture, array, panels, title


def plot_speech(audio: Audio, words: Mapping[str, Sequence[Word]] | None = None) -> Picture:
    """The waveform, the log-mel features, and a row of timed words for each name in `words`."""
    wave, words = as_wave(audio), words or {}
    heights = [1, 2, *[0.55] * len(words)]
    figure, axes = panels(len(heights), 1, 0.6 + sum(heights), sharex=True, height_ratios=heights)
    axes[0].plot(np.arange(len(wave)) / SAMPLE_RATE, array(wave), color=BLUE, linewidth=0.4)
    axes[0].set_ylabel("amplitude")
    _draw_features(axes[1], log_mel(wave))
    for index, (row, (name, timed)) in enumerate(zip(axes[2:], words.items(), strict=True)):
        for word in timed:
            row.axvspan(
                word.start, word.end, facecolor=LINES[index % len(LINES)], edgecolor="white", alpha=0.3
            )
            row.text(
                (word.start + word.end) / 2,
                0.5,
                word.text,
                ha="center",
                va="center",
                size=8,
                parse_math=False,
            )
        row.set_yticks([0.5], [name], parse_math=False)
        row.set_ylim(0, 1)
    axes[-1].set(xlabel="time (s)", xlim=(0, max(len(wave), HOP) / SAMPLE_RATE))
    return figure


def plot_features(features: Mapping[str, Tensor]) -> Picture:
    """Named log-mel features, each [T, bands], one above another on the same scales."""
    figure, axes = panels(len(features), 1, 0.5 + 1.55 * len(features), sharex=True)
    loudest = max(float(values.max()) for values in features.values())
    for row, (name, values) in zip(axes, features.items(), strict=True):
        image = _draw_features(row, values, loudest)
        title(row, name)
    axes[-1].set(xlabel="time (s)", xlim=(0, max(map(len, features.values())) * HOP / SAMPLE_RATE))
    figure.colorbar(image, ax=axes, label="log power", aspect=12 * len(features), pad=0.01)
    return figure


def plot_filters(filters: Tensor) -> Picture:
    """A filter bank [FFT bins, bands]."""
    figure, (axes,) = panels(1, 1, 2.4)
    axes.set_prop_cycle(color=LINES)
    axes.plot(np.linspace(0, SAMPLE_RATE / 2000, len(filters)), array(filters), linewidth=1)
    axes.set(xlabel="frequency (kHz)", ylabel="weight", xlim=(0, SAMPLE_RATE / 2000), ylim=(0, None))
    return figure


def plot_masks(contexts: Mapping[str, Context], frames: int = 24) -> Picture:
    """Who may see whom, in blue, under each named window."""
    figure, axes = panels(1, len(contexts), 2.8, 0.3 + 2.3 * len(contexts), sharey=True)
    for each, (name, context) in zip(axes, contexts.items(), strict=True):
        each.pcolormesh(
            *[np.arange(frames + 1) - 0.5] * 2, array(context.mask(frames)), cmap=MASK, clim=(0, 1)
        )
        each.set(xlabel="key frame", aspect="equal", ylim=(frames - 0.5, -0.5))
        title(each, name)
    axes[0].set_ylabel("query frame")
    return figure


def plot_attention(maps: Mapping[str, Tensor], frame_ms: float = 40) -> Picture:
    """Named attention maps, each [T, T], side by side. The colour follows the weight's square root."""
    figure, axes = panels(1, len(maps), 2.9, 1.2 + 2.2 * len(maps), sharey=True)
    scale = PowerNorm(0.5, 0, max(float(weights.max()) for weights in maps.values()))
    for each, (name, weights) in zip(axes, maps.items(), strict=True):
        seconds = len(weights) * frame_ms / 1000
        image = each.imshow(array(weights), WEIGHTS, scale, extent=(0, seconds, seconds, 0))
        each.set_xlabel("key time (s)")
        title(each, name)
    axes[0].set_ylabel("query time (s)")
    figure.colorbar(image, ax=axes, label="weight", shrink=0.75, pad=0.02)
    return figure


def plot_maps(maps: Mapping[str, Tensor], across: str, down: str) -> Picture:
    """Named tables [rows, columns] of values from 0 to 1, side by side, with a label for each axis."""
    figure, axes = panels(1, len(maps), 2.8, 1.2 + 2.7 * len(maps), sharey=True)
    for each, (name, table) in zip(axes, maps.items(), strict=True):
        image = each.imshow(array(table), "Blues", PowerNorm(0.5, 0, 1), aspect="auto")
        each.set_xlabel(across, parse_math=False)
        each.locator_params(integer=True)
        title(each, name)
    axes[0].set_ylabel(down, parse_math=False)
    figure.colorbar(image, ax=axes, pad=0.02)
    return figure


def plot_posteriors(logits: Tensor, tokens: Characters, frame_ms: float = 40) -> Picture:
    """Each frame's likeliest letter, and the blank's probability, from CTC logits [T, V]."""
    figure, (axes,) = panels(1, 1, 2.6)
    probabilities, times = logits.softmax(-1).cpu(), (np.arange(len(logits)) + 0.5) * frame_ms / 1000
    best, labels = probabilities[:, 1:].max(-1)
    axes.fill_between(times, array(probabilities[:, 0]), step="mid", color="0.88", label="blank")
    axes.bar(times, array(best), 0.8 * frame_ms / 1000, color=BLUE, label="likeliest letter")
    for frame in (best > probabilities[:, 0]).nonzero().flatten().tolist():
        letter = _visible(tokens.decode([int(labels[frame]) + 1]))
        axes.text(times[frame], 1.03, letter, ha="center", size=9, parse_math=False)
    axes.set(xlabel="time (s)", ylabel="probability", xlim=(0, len(logits) * frame_ms / 1000), ylim=(0, 1.15))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return figure


def plot_trellis(tables: Mapping[str, Tensor], text: str, path: Tensor | None = None) -> Picture:
    """Named tables of probabilities over the CTC states of `text`, each [T, 2U + 1].

    `path` [T], a label or 0 for each frame, is drawn over the last.
    """
    names = ["·", *(name for letter in text for name in (_visible(letter), "·"))]
    figure, axes = panels(1, len(tables), 1.2 + 0.13 * max(len(names), 12), sharey=True)
    for each, (name, table) in zip(axes, tables.items(), strict=True):
        image = each.imshow(array(table).T, "Blues", PowerNorm(0.5, 0, 1), aspect="auto", origin="lower")
        if path is not None and each is axes[-1]:
            labels = path.cpu()
            begun = ((labels != 0) & (labels != torch.cat([labels.new_zeros(1), labels[:-1]]))).cumsum(0)
            each.plot(array(2 * begun - (labels != 0).long()), ".-", color=RED, lw=1, ms=3, label="best path")
        each.set_xlabel("frame")
        each.locator_params("x", integer=True)
        title(each, name)
    axes[0].set_yticks(range(len(names)), names, size=8, parse_math=False)
    axes[0].set_ylabel("state (· is a blank)")
    if path is not None:
        axes[-1].legend(loc="lower right", frameon=False)
    figure.colorbar(image, ax=axes, label="probability", pad=0.01)
    return figure


def plot_paths(lattices: Mapping[str, Lattice], text: str, frame_ms: float = 40) -> Picture:
    """The best paths of named transducers through one text, whose tokens are its letters."""
    figure, (axes,) = panels(1, 1, 1.2 + 0.13 * max(len(text), 12))
    for (name, lattice), colour, width in zip(lattices.items(), cycle(LINES), cycle((4, 2, 1.5, 1))):
        frames, labels = np.array(lattice.path).T
        axes.plot(frames * frame_ms / 1000, labels, color=colour, linewidth=width, label=name)
    axes.set_yticks(np.arange(len(text)) + 0.5, map(_visible, text), size=8, parse_math=False)
    axes.set(xlabel="time (s)", ylabel="letter written", xlim=(0, None))
    for label in axes.legend(loc="lower right", frameon=False).get_texts():
        label.set_parse_math(False)
    return figure


def _draw_features(axes: Axes, features: Tensor, loudest: float | None = None) -> AxesImage:
    floor = np.log(FLOOR)
    loudest = max(float(features.max()) if loudest is None else loudest, floor + 1)  # silence has no range
    extent = (0, len(features) * HOP / SAMPLE_RATE, -0.5, features.shape[1] - 0.5)
    image = axes.imshow(array(features).T, SOUND, vmin=floor, vmax=loudest, extent=extent, origin="lower")
    khz = torch.tensor([0.5, 1, 2, 4])
    bands = hz_to_mel(1000 * khz) / hz_to_mel(band_edges(features.shape[1])[1]) - 1
    axes.set_yticks(array(bands), [f"{value:g}" for value in khz])
    axes.set(ylabel="kHz (mel scale)", aspect="auto")
    return image


def _visible(letter: str) -> str:
    return "␣" if letter == " " else letter
