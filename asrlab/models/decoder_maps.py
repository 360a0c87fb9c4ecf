"""Where a decoder looked while it wrote its best transcript."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asrlab.masks import Window
from asrlab.models.decoder import Memory, after_start, at_boundaries, triggered_mask
from asrlab.models.decoders import scorer_for
from asrlab.models.offline import encode_all, search_all
from asrlab.models.searches import Search, decoder_look_ahead, start_search
from asrlab.search import ByLabel, Hypothesis
from asrlab.search.scorer import Opinions
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser


class DecoderMaps(NamedTuple):
    """Row u is the step that wrote token u; the last row wrote the end."""

    best: Hypothesis
    own: Tensor  # [layers, H, U + 1, U + 1], over the start symbol and the tokens before; empty for an LSTM
    cross: Tensor  # [layers, H, U + 1, T]; monotonic attention has one head
    visible: Tensor  # [U + 1, T], True for the frames that the step could read


def decoder_maps(model: "Recogniser", wave: Tensor, context: Window, search: Search) -> DecoderMaps:
    if model.decoder is None:
        raise ValueError("this model has no attention decoder")
    (frames,) = encode_all(model, [model.one_utterance(wave)], context)
    best = search_all(model, [frames], search)[0][0]
    lengths = torch.tensor([len(frames)], device=frames.device)
    stops, earliest = lengths.expand(len(best.tokens) + 1), None
    if search.method == "triggered":
        triggers = lengths.new_tensor([best.frames])
        if model.decoder.reads and model.decoder.reads.attention == "scouted":
            triggers = at_boundaries(triggers, Frames(frames[None], lengths))
        stops = triggered_mask(triggers, lengths, len(frames), decoder_look_ahead(model.config, search))[
            0
        ].sum(1)
    elif model.decoder.monotonic:
        needs, ends = _end_points(model, Frames(frames[None], lengths), best, search)
        stops, earliest = lengths.new_tensor(needs) + 1, lengths.new_tensor(ends).T[:, None]
    scorer = scorer_for(model.decoder)
    scorer.hear(Frames(frames[None], lengths))
    if (counted := scorer.stops([0], np.arange(len(stops))[None])) is not None:
        stops = lengths.new_tensor(counted[0])
    visible = torch.arange(len(frames), device=frames.device) < stops[:, None]
    memory = Memory(scorer.layers, visible[None, :1] if visible.all() else visible[None], earliest)
    decoded = model.decoder(after_start(lengths.new_tensor([best.tokens])), memory)
    own, cross = (
        torch.cat(decoded.self_weights or [frames.new_zeros(0, 0, 0, 0)]),
        torch.cat(decoded.cross_weights),
    )
    return DecoderMaps(best, own[..., : len(stops), : len(stops)], cross[:, :, : len(stops)], visible)


def _end_points(
    model: "Recogniser", frames: Frames, best: Hypothesis, search: Search
) -> tuple[list[int], list[tuple[int, ...]]]:
    """Write `best` again, noting the last frame that each step read, and where each layer began its scan."""
    loop = start_search(model, search if search.method == "joint" and search.ctc < 1 else Search("attention"))
    assert isinstance(loop, ByLabel) and model.decoder is not None
    loop.hear(frames)
    prefix, needs, ends = Hypothesis(), [], [(0,) * len(model.decoder.remember(frames))]
    for token in (*best.tokens, 0):
        opinions = Opinions(loop.scorers, [prefix])
        scores, prefix = opinions.said[0][2], opinions.extend(0, token, 0, 0.0)
        needs.append(int(torch.as_tensor(scores.needs)))
        ends.append(scores.states[0].ends)
    return needs, ends[:-1]
