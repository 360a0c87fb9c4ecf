"""The transducer loss fused with its joiner, so that neither the logits nor the hidden layer is ever whole.

The lattice needs only two numbers from each node. So the joiner runs over a list of nodes, a slice at a
time, keeping those two; the backward pass runs it again, on the nodes that paths really visit.
"""

from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from asrlab.devices import product
from asrlab.losses import kernels
from asrlab.losses.batch import Batch, wide
from asrlab.losses.checks import Lengths, check_batch, check_floats
from asrlab.losses.loss import Reduction, reduce, row_weights

Activation = Literal["tanh", "relu"]

# Bytes that a slice works in: a 16th of what all nodes would take, within these bounds. A CPU likes a slice
# that fits its cache, and a GPU one that takes longer to run than to launch.
_CPU_SLICE = (2**21, 2**24)
_GPU_SLICE = (2**25, 2**30)


def joiner_loss(
    encoded: Tensor,
    predicted: Tensor,
    output: nn.Linear,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: Reduction = "mean",
    *,
    activation: Activation = "tanh",
    monotonic: bool = False,
) -> Tensor:
    """`rnnt_loss(output(activation(encoded[:, :, None] + predicted[:, None])), ...)` in far less memory.

    encoded is [B, T, H] and predicted is [B, U+1, H]. With `monotonic` it is `rna_loss` instead.
    """
    shape = check_joiner(encoded, predicted, output, activation)
    kind: Literal["rna", "rnnt"] = "rna" if monotonic else "rnnt"
    batch = check_batch(kind, shape, encoded.device, targets, input_lengths, target_lengths, blank)
    if batch.faulty is None:
        nodes = batch.live(shape[1]).flatten().nonzero()[:, 0]
    else:  # a CUDA graph does the same work at every replay
        nodes = torch.arange(shape[0] * shape[1] * shape[2], device=encoded.device)
    return loss_over_nodes(encoded, predicted, output, activation, batch, nodes, reduction)


def check_joiner(encoded: Tensor, predicted: Tensor, output: nn.Linear, activation: str) -> tuple[int, ...]:
    """The shape [B, T, U+1, V] that the logits would have."""
    check_floats("encoded", encoded, "B", "T", "H")
    check_floats("predicted", predicted, "B", "U+1", "H")
    if not isinstance(output, nn.Linear):
        raise ValueError(f"output must be a torch.nn.Linear, not {type(output).__name__}")
    if len(encoded) != len(predicted) or not encoded.shape[2] == predicted.shape[2] == output.in_features:
        raise ValueError(
            f"encoded {list(encoded.shape)} and predicted {list(predicted.shape)} must share B, "
            f"and H = {output.in_features}, the width that output takes"
        )
    if not encoded.device == predicted.device == output.weight.device:
        devices = f"{encoded.device}, {predicted.device} and {output.weight.device}"
        raise ValueError(f"encoded, predicted and output must share a device, but are on {devices}")
    if activation not in ("tanh", "relu"):
        raise ValueError(f"activation must be 'tanh' or 'relu', not {activation!r}")
    return *encoded.shape[:2], predicted.shape[1], output.out_features


def zero_padding(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[B, L, D] with 0 past each length. Multiplying by 0 would not do: padding may hold NaN."""
    used = torch.arange(sequences.shape[1], device=lengths.device) < lengths[:, None]
    return sequences.where(used[:, :, None], 0)


def loss_over_nodes(
    encoded: Tensor,
    predicted: Tensor,
    output: nn.Linear,
    activation: Activation,
    batch: Batch,
    nodes: Tensor,
    reduction: Reduction,
) -> Tensor:
    """The loss over the paths that keep to `nodes`, which are flat indices into [B, T, U+1]."""
    if batch.faulty is not None:  # only then is padding among the nodes
        encoded, predicted = zero_padding(encoded, batch.frames), zero_padding(predicted, batch.lengths + 1)
    device, dtype = encoded.device.type, output.weight.dtype
    if torch.is_autocast_enabled(device) and dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
    encoded, predicted = (x.to(wide(dtype)).contiguous() for x in (encoded, predicted))
    weight, bias = output.weight.to(dtype), None if output.bias is None else output.bias.to(dtype)
    return _Joined.apply(encoded, predicted, weight, bias, activation == "tanh", batch, nodes, reduction)


def _slices(
    joiner: tuple[Tensor, ...], tanh: bool, batch: Batch, nodes: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor, Tensor, Batch]]:
    """Run the joiner on each slice of nodes.

    Yields the slice, its rows of encoded and of predicted, its hidden layer [n, H], and its logits
    [n, 1, 1, V] with their batch: to the kernels, each node is an utterance of one frame.
    """
    encoded, predicted, weight, bias = joiner
    (size, duration, units), slots = encoded.shape, predicted.shape[1]
    least, most = _CPU_SLICE if encoded.device.type == "cpu" else _GPU_SLICE
    per_node = 2 * sum(weight.shape) * weight.element_size()
    step = max(min(max(size * duration * slots * per_node // 16, least), most) // per_node, 1)

    frames = nodes // slots
    prefixes = frames // duration * slots + nodes % slots
    symbols, ones = batch.symbols.view(-1, 2)[prefixes], nodes.new_ones(min(step, len(nodes)))
    encoded, predicted = encoded.view(-1, units), predicted.view(-1, units)
    for first in range(0, len(nodes), step):
        part = slice(first, first + step)
        rows = frames[part], prefixes[part]
        hidden = kernels.for_device(nodes.device).join(encoded, predicted, *rows, tanh, weight.dtype)
        logits = product(hidden, weight, bias)[:, None, None]
        if len(hidden) < len(ones):
            ones = ones[: len(hidden)]
        yield part, *rows, hidden, logits, Batch("rna", symbols[part], ones, ones)


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        encoded: Tensor,
        predicted: Tensor,
        weight: Tensor,
        bias: Any,
        tanh: bool,
        batch: Batch,
        nodes: Tensor,
        reduction: Reduction,
    ) -> Tensor:
        joiner, run = (encoded, predicted, weight, bias), kernels.for_device(nodes.device)
        scores, norms = encoded.new_empty(len(nodes), 1, 1, 2), encoded.new_empty(len(nodes), 1, 1)
        for part, _, _, _, logits, singles in _slices(joiner, tanh, batch, nodes):
            norms[part] = run.pick(logits, singles, scores[part])

        duration, slots = encoded.shape[1], predicted.shape[1]
        where = nodes // (duration * slots), nodes // slots % duration, nodes % slots
        arcs = batch.new_arcs(duration, scores.dtype)
        batch.by_node(arcs)[where] = scores[:, 0, 0]
        if batch.faulty is not None:
            batch.by_node(arcs).masked_fill_(~batch.live(duration)[..., None], -torch.inf)
        losses, occupancy = run.forward_backward(arcs, batch)
        loss, count = reduce(losses, batch, reduction)
        ctx.save_for_backward(*joiner, nodes, norms, batch.by_node(occupancy)[where], count)
        ctx.tanh, ctx.batch = tanh, batch
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *joiner, nodes, norms, occupancy, count = ctx.saved_tensors
        (encoded, predicted, weight, bias), batch, run = joiner, ctx.batch, kernels.for_device(nodes.device)
        duration, slots = encoded.shape[1], predicted.shape[1]
        if batch.faulty is None:
            # A frame's visits add up to 1 or more; those left out add up to less than its rounding error.
            negligible = occupancy.sum(1) < torch.finfo(occupancy.dtype).eps / (2 * slots)
            visited = (~negligible).nonzero()[:, 0]
            nodes, norms, occupancy = nodes[visited], norms[visited], occupancy[visited]
        weights = row_weights(grad, count, batch)[nodes // (duration * slots)]
        occupancy = occupancy[:, None, None]

        to_encoded, to_predicted = torch.zeros_like(encoded), torch.zeros_like(predicted)
        to_weight, to_bias = encoded.new_zeros(weight.shape), encoded.new_zeros(len(weight))
        sums = to_encoded.flatten(0, 1), to_predicted.flatten(0, 1)
        with torch.autocast(nodes.device.type, enabled=False):  # the forward pass has chosen the types
            for part, frames, prefixes, hidden, logits, singles in _slices(
                tuple(joiner), ctx.tanh, batch, nodes
            ):
                to_logits = run.gradient(logits, singles, norms[part], occupancy[part], weights[part])[
                    :, 0, 0
                ]
                to_weight += product(to_logits.T, hidden.T)
                to_bias += to_logits.sum(0, dtype=to_bias.dtype)
                run.unjoin(hidden, product(to_logits, weight.T), frames, prefixes, ctx.tanh, *sums)
        return to_encoded, to_predicted, to_weight, None if bias is None else to_bias, None, None, None, None
