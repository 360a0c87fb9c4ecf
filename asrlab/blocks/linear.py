"""The blocks' linear layer, and its int8 form. A large model on a CPU spends nearly all its time here."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.devices import HAS_ONEDNN, cpu_has, product

_WIDE = 512  # narrower layers gain nothing from int8, nor from oneDNN on fewer frames than this
_GROUP = 32  # channels that are rotated together


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        is_large = values.is_cpu and max(min(self.weight.shape), values.numel() // self.in_features) >= _WIDE
        return (product if is_large else F.linear)(values, self.weight, self.bias)


class Int8Linear(nn.Module):
    """Multiplies in 8 bits, with a scale for each output's weights and a fresh one for each frame.

    It calls oneDNN, since `torch._int_mm` falls back to plain loops on processors without AVX-512.
    """

    packed: Tensor
    scales: Tensor
    zeros: Tensor
    rotation: Tensor
    bias: Tensor | None

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("rotation", _hadamard(_GROUP))
        # Without VNNI, neighbouring products are summed in 16 bits, which large pairs would overflow.
        has_vnni = cpu_has("avx512vnni") or cpu_has("avxvnni")
        levels, scales = self._quantise(linear.weight.detach(), paired=not has_vnni)
        self.register_buffer("packed", torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None))
        self.register_buffer("scales", scales.flatten())
        self.register_buffer("zeros", torch.zeros(len(scales), dtype=torch.int64))
        self.register_buffer("bias", None if linear.bias is None else linear.bias.detach().clone())

    def forward(self, values: Tensor) -> Tensor:
        if not values.numel():
            return values.new_zeros(*values.shape[:-1], len(self.scales))
        levels, scales = self._quantise(values.flatten(0, -2))
        # Its fast kernels want unsigned inputs. Each operand is followed by its scale and its zero.
        operands = levels.add_(128).to(torch.uint8), 1.0, 128, self.packed, self.scales, self.zeros
        products = torch.ops.onednn.qlinear_pointwise(*operands, None, 1.0, 0, torch.float32, "none", [], "")
        products = (
            products.mul_(scales)
            if self.bias is None
            else torch.addcmul(self.bias, products, scales, out=products)
        )
        return products.unflatten(0, values.shape[:-1])

    def _quantise(self, rows: Tensor, paired: bool = False) -> tuple[Tensor, Tensor]:
        """[N, D] as whole numbers within ±127, as are the sums of pairs if `paired`, and their scales [N, 1].

        A few channels are far larger than the rest, and would leave those hardly any levels. Rotating
        both operands spreads them out, and changes no dot product.
        """
        rows = (rows.reshape(-1, _GROUP) @ self.rotation).view(rows.shape)
        bound = torch.cat([rows, rows[:, ::2] + rows[:, 1::2]], dim=1) if paired else rows
        largest = torch.maximum(bound.amax(1, keepdim=True), -bound.amin(1, keepdim=True))
        scales = largest.clamp_(min=1e-12) / 127
        return rows.div_(scales).round_(), scales


def to_int8(module: nn.Module) -> None:
    """Replace, in place, the wide linear layers of a module that is on the CPU."""
    if not HAS_ONEDNN:
        raise ValueError("int8 needs an x86-64 processor, and a build of torch with oneDNN")
    for name, child in module.named_children():
        if isinstance(child, Linear) and min(child.weight.shape) >= _WIDE and child.in_features % _GROUP == 0:
            setattr(module, name, Int8Linear(child))
        else:
            to_int8(child)


def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix [size, size] whose entries all have the same size."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    return pair if size == 2 else torch.kron(pair, _hadamard(size // 2))
