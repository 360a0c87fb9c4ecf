"""Minimum word error training of a rescorer (Prabhavalkar 2018, Li 2020)."""

from dataclasses import replace

import torch
from torch import Tensor

from asrlab.metrics import error_rate
from asrlab.models.decoder import Memory, after_start
from asrlab.models.decoder_scorer import padded
from asrlab.models.searches import start_search
from asrlab.training.terms import Encoded

_LISTED = 4


def expected_errors(scores: Tensor, errors: Tensor, listed: Tensor) -> Tensor:
    """[B]: Σ P · (errors − their mean), where P is the softmax of the `scores`. All three are [B, K].

    Only the hypotheses that are `listed` count. The mean changes no gradient; it centres the figure on 0.
    """
    mean = (errors * listed).sum(1, keepdim=True) / listed.sum(1, keepdim=True)
    return (scores.masked_fill(~listed, -torch.inf).softmax(1) * (errors - mean)).sum(1)


def word_error_term(encoded: Encoded) -> Tensor:
    """`expected_errors` of the first pass's best few, as the decoder scores them."""
    model, frames, batch, device = encoded.model, encoded.frames, encoded.batch, encoded.real.device
    assert model.decoder is not None
    search = model.config.search.by("transducer" if model.transducer else "prefix").with_lm(None)
    with torch.autocast(device.type, enabled=False):
        lists = start_search(model, replace(search, beam=_LISTED)).push(frames)
    # Short lists are filled out with repeats, which do not count.
    sentences = [one.tokens for each in lists for one in (each * _LISTED)[:_LISTED]]
    listed = torch.tensor([[place < len(each) for place in range(_LISTED)] for each in lists], device=device)
    said = [model.tokens.decode(labels) for labels in batch.targets.tolist() for _ in range(_LISTED)]
    errors = error_rate(said, [model.tokens.decode(tokens) for tokens in sentences]).utterance_errors

    targets, ends = (
        padded(sentences, device),
        torch.tensor([[len(tokens)] for tokens in sentences], device=device),
    )
    logits = model.decoder(
        after_start(targets[:, :-1]), Memory(model.decoder.remember(frames), encoded.real[:, None])
    ).values
    scores = logits.float().log_softmax(-1).gather(2, targets[..., None])[..., 0]
    totals = scores.where(torch.arange(targets.shape[1], device=device) <= ends, 0).sum(1)
    return expected_errors(totals.view_as(listed), totals.new_tensor(errors).view_as(listed), listed)
