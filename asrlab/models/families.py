"""A decoder for each family of languages (Pratap 2020, as Li 2021 compares it with one for all)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from asrlab.models.decoder import AnyDecoder, Decoded
from asrlab.stages import Frames

_FAMILIES = {
    "Germanic": "af da de en fy is nb nl nn no sv",
    "Italic": "ca es fr gl it pt ro",
    "Slavic": "be bg cs hr mk pl ru sk sl sr uk",
    "Semitic": "am ar he mt",
    "Indo-Iranian": "bn fa gu hi ku mr ne pa ur",
}


def family_of(language: str) -> str:
    """By the first part of a code such as "pt-br". All that are not listed form one more family."""
    return next(
        (name for name, codes in _FAMILIES.items() if language.split("-")[0] in codes.split()), "other"
    )


class ByFamily(AnyDecoder):
    """Stands for the `chosen` one of its members."""

    chosen = 0
    member_of: Tensor  # [languages]

    def __init__(self, members: Sequence[AnyDecoder], families: Sequence[str]) -> None:
        """`families` has a name for each language, and `members` a decoder for each name, in order."""
        super().__init__(members[0].config, None)
        self.members, self.reads = nn.ModuleList(members), members[0].reads
        self.left, self.cache_shape = members[0].left, members[0].cache_shape
        places = [sorted(set(families)).index(name) for name in families]
        self.register_buffer("member_of", torch.tensor(places, device="cpu"), persistent=False)

    @property
    def member(self) -> Any:
        return self.members[self.chosen]

    @property
    def output(self) -> nn.Linear:  # type: ignore[override]
        return self.member.output

    @property
    def hears_whole(self) -> bool:
        return self.member.hears_whole

    def matrices(self) -> list[Tensor]:
        return [weight for member in self.members for weight in member.matrices()]  # type: ignore[operator]

    def remember(self, frames: Frames) -> list[Tensor]:
        return self.member.remember(frames)

    def forward(self, *arguments: Any) -> Decoded:
        return self.member(*arguments)
