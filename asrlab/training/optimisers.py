"""Muon for the blocks' matrices and AdamW for the rest, or else Adafactor."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from asrlab.devices import has_fast_bfloat16


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of [N, rows, columns] to about 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if has_fast_bfloat16(x.device):
        x = x.bfloat16()
    for _ in range(5):  # each maps s to 3.4445 s − 4.7750 s³ + 2.0315 s⁵ (Jordan 2024)
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype)


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised, then scaled to the size of an AdamW update (Liu 2025).

    Unlike `torch.optim.Muon`, it treats all matrices of one shape in one batched product.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: Tensor, weight_decay: float, momentum: float = 0.95
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            used = sorted((weight for weight in group["params"] if weight.grad is not None), key=Tensor.size)
            for shape, alike in groupby(used, Tensor.size):
                weights = list(alike)
                gradients = torch.stack([weight.grad for weight in weights])
                state = self.state[weights[0]]  # the first of a shape holds the momentum of them all
                if not state:
                    state["momentum"] = torch.zeros_like(gradients)
                state["momentum"].lerp_(gradients, 1 - group["momentum"])
                update = orthogonalise(gradients.lerp_(state["momentum"], group["momentum"]))
                update = update.contiguous().mul_(-0.2 * max(shape) ** 0.5 * group["lr"])
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(weights, update.unbind())


def adafactor(model: nn.Module, rate: float, weight_decay: float) -> list[Optimizer]:
    """For the largest models: of a matrix it keeps a row and a column, where AdamW keeps two copies.

    Its rate is relative to each weight's own size (Shazeer 2018).
    """
    return [torch.optim.Adafactor(model.parameters(), rate, weight_decay=weight_decay)]


def make_optimisers(
    model: nn.Module, for_muon: Iterable[Tensor], rate: float, weight_decay: float
) -> list[Optimizer]:
    """Muon for the matrices among `for_muon`, and AdamW for all else; biases and gains do not decay."""
    device = next(model.parameters()).device
    matrices = [weight for weight in for_muon if weight.ndim == 2]
    taken = set(matrices)
    rest = [weight for weight in model.parameters() if weight not in taken]

    def lr() -> Tensor:  # a tensor, so that a CUDA graph follows the schedule
        return torch.tensor(rate, device=device)

    groups = [
        {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": weight_decay, "lr": lr()},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0, "lr": lr()},
    ]
    adam = AdamW(groups, betas=(0.9, 0.98), fused=True, capturable=device.type == "cuda")
    return [adam, Muon(matrices, lr(), weight_decay)] if matrices else [adam]
