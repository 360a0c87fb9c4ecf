"""Guided source separation (Boeddeker 2018). Spectra are [F, T, M]: frequencies, frames and microphones."""

import torch
from torch import Tensor

_ROUNDS = 10
_LOADING = 1e-5  # of a matrix's mean eigenvalue, added to its diagonal before it is inverted


def covariances(spectra: Tensor, weights: Tensor) -> Tensor:
    """[F, M, M]: the sum of y yᴴ over the frames, under weights [F, T]."""
    return (spectra * weights[..., None]).mT @ spectra.conj()


def loaded(matrices: Tensor) -> Tensor:
    diagonal = matrices.diagonal(dim1=-2, dim2=-1).real
    return matrices + torch.diag_embed(
        (_LOADING * diagonal.mean(-1, keepdim=True) + 1e-20).expand_as(diagonal)
    )


def guided_masks(spectra: Tensor, active: Tensor, rounds: int = _ROUNDS) -> Tensor:
    """[F, K, T]: each source's posterior under a mixture of complex angular central Gaussians (Ito 2016).

    A source may only sound where it is `active` [K, T]. That starts EM, and keeps the sources in one order
    at every frequency. The model sees only the direction z = y / |y|, with p(z) ∝ 1 / (det B · (zᴴ B⁻¹ z)^M).
    """
    size = spectra.shape[2]
    directions = spectra / spectra.norm(dim=2, keepdim=True).clamp(min=1e-20)
    # With each z zᴴ as a real vector, both of EM's steps are one matrix product.
    outer = torch.view_as_real(directions[..., None] * directions[..., None, :].conj()).flatten(2)
    masks = (active / active.sum(0)).to(outer).expand(len(spectra), -1, -1)
    forms, allowed = torch.ones_like(masks), active.to(outer).log()
    for _ in range(rounds):
        shares = masks.sum(2, keepdim=True).clamp(min=1e-6)
        shapes = torch.view_as_complex(
            (size * (masks / forms) @ outer / shares).unflatten(2, (size, size, 2))
        )
        shapes = loaded(shapes.to(torch.cdouble))
        inverses = torch.view_as_real(shapes.inverse().contiguous()).flatten(2).to(outer)
        forms = (inverses @ outer.mT).clamp(min=1e-6)
        volumes = torch.linalg.slogdet(shapes).logabsdet.to(outer)[..., None]
        masks = (
            allowed + (shares / active.sum(1, keepdim=True).clamp(min=1)).log() - volumes - size * forms.log()
        ).softmax(1)
    return masks


def beamformer(speech: Tensor, noise: Tensor) -> Tensor:
    """[F, M] from covariances [F, M, M]: MVDR (Souden 2010), referred to the microphone that does best."""
    ratio = torch.linalg.solve(loaded(noise), speech)
    weights = ratio / ratio.diagonal(dim1=1, dim2=2).sum(1).real.clamp(min=1e-10)[:, None, None]
    wanted, unwanted = ((weights.conj() * (each @ weights)).real.sum((0, 1)) for each in (speech, noise))
    return weights[:, :, (wanted / unwanted.clamp(min=1e-20)).argmax()]


def ban(weights: Tensor, noise: Tensor) -> Tensor:
    """[F]: blind analytic normalisation (Warsitz 2007), √(wᴴ R R w / M) / (wᴴ R w)."""
    passed = (noise @ weights[..., None])[..., 0]
    return (
        passed.norm(dim=1) / weights.shape[1] ** 0.5 / (weights.conj() * passed).sum(1).real.clamp(min=1e-30)
    )
