"""The errors expected of an n-best list: for a rescorer (Li 2020), and for a first pass (Weng 2019)."""

from dataclasses import replace

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrlab.metrics import error_rate
from asrlab.models.decoder import Memory, after_start
from asrlab.models.decoder_scorer import padded
from asrlab.models.searches import Search, start_search
from asrlab.search import Hypothesis
from asrlab.stages import Frames
from asrlab.training.terms import Encoded, ctc_term, transducer_term

_LISTED = 4


def expected_errors(scores: Tensor, errors: Tensor, listed: Tensor) -> Tensor:
    """[B]: Σ P · (errors − their mean), where P is the softmax of the `scores`. All three are [B, K].

    Only the hypotheses that are `listed` count. The mean changes no gradient; it centres the figure on 0.
    """
    mean = (errors * listed).sum(1, keepdim=True) / listed.sum(1, keepdim=True)
    return (scores.masked_fill(~listed, -torch.inf).softmax(1) * (errors - mean)).sum(1)


def listing(count: int) -> Search:
    """For a list in training. It is not the model's own search, so changing that changes no weights."""
    return Search("prefix", count, margin=8)


def first_pass(encoded: Encoded, search: Search) -> list[list[Hypothesis]]:
    """The lists of the model's transducer or else its CTC head, under the other settings of `search`."""
    search = search.by("transducer" if encoded.model.transducer else "prefix")
    with torch.autocast(encoded.real.device.type, enabled=False):
        return start_search(encoded.model, search).push(encoded.frames)


def risk_term(encoded: Encoded, search: Search) -> Tensor:
    """`expected_errors`, in tokens, of the few that `search` lists. A language model there takes part.

    A hypothesis's probability is summed over all its alignments, by the loss that trains the head.
    """
    model, frames, batch = encoded.model, encoded.frames, encoded.batch
    lists, none = first_pass(encoded, search), frames.values.new_zeros(len(frames.values))
    said = [
        labels[:count]
        for labels, count in zip(batch.targets.tolist(), batch.target_lengths.tolist(), strict=True)
    ]
    errors = [[Levenshtein.distance(said[one.row], list(one.tokens)) for one in each] for each in lists]
    # A list whose members are all equally wrong has no gradient.
    if not (rows := [row for row, counts in enumerate(errors) if len(set(counts)) > 1]):
        return none
    found = [one for row in rows for one in lists[row]]
    owners, counts = torch.tensor([[one.row, len(one.tokens)] for one in found], device=none.device).T
    targets = padded([one.tokens for one in found], none.device)
    rivals = Encoded(
        model,
        replace(batch, targets=targets, target_lengths=counts),
        Frames(frames.values[owners], frames.lengths[owners]),
    )
    head, term = ("transducer", transducer_term) if model.transducer else ("ctc", ctc_term)
    scores = none.new_tensor([one.score - one.scores.get(head, 0.0) for one in found]) - term(rivals)

    def by_list(values: Tensor) -> Tensor:
        return pad_sequence(list(values.split([len(lists[row]) for row in rows])), batch_first=True)

    wrong = none.new_tensor([count for row in rows for count in errors[row]])
    risks = expected_errors(by_list(scores), by_list(wrong), by_list(torch.ones_like(wrong)).bool())
    return none.index_add(0, owners.unique(), risks.to(none))


def word_error_term(encoded: Encoded) -> Tensor:
    """`expected_errors` of the first pass's best few, as the decoder scores them."""
    model, frames, batch, device = encoded.model, encoded.frames, encoded.batch, encoded.real.device
    assert model.decoder is not None
    lists = first_pass(encoded, listing(_LISTED))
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
