"""What a run learns from besides the labelled speech: earlier runs, and other data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from asrlab.presets import Preset, Selection
from asrlab.settings import check_fields

_ROLES = ("start", "teacher", "labeller", "beside")
Speech = Literal[
    "labelled", "all", "other", "each language", "first language", "second language", "both languages"
]


@dataclass(frozen=True)
class Lineage:
    """The earlier runs train first, under the same seed, and once for all that descend from them.

    Attributes:
        start, parts, teacher: as in `train`.
        labeller, selection: as in `guess_labels`. Its labels are added to the labelled speech.
        speech: "all" adds the speech whose transcripts were withheld, with them. "other" is the corpus to
            transfer from, alone. "each language" trains a model for each. The rest are the unmixed speech
            of a study that mixes languages.
        beside: it and `start` become the two branches, as in `side_by_side`.
    """

    start: "Earlier | None" = None
    parts: tuple[str, ...] = ()
    teacher: "Earlier | None" = None
    labeller: "Earlier | None" = None
    selection: Selection = field(default_factory=Selection)
    speech: Speech = "labelled"
    beside: "Earlier | None" = None

    def __post_init__(self) -> None:
        check_fields(self)
        if not all(isinstance(parent, Earlier) for parent in self.parents.values()):
            raise ValueError("a lineage's start, teacher, labeller and beside are each an `Earlier` run")
        if (self.beside and not self.start) or (self.speech == "each language" and self.parents):
            raise ValueError("beside needs a start, and a model for each language has no earlier runs")

    @property
    def parents(self) -> dict[str, "Earlier"]:
        return {role: parent for role in _ROLES if (parent := getattr(self, role)) is not None}

    def ancestors(self) -> Iterator["Earlier"]:
        """Some may come twice."""
        for parent in self.parents.values():
            yield from parent.lineage.ancestors()
            yield parent

    def changed(self, change: Callable[[Preset], Preset]) -> Self:
        """With every ancestor's preset changed."""
        parents: dict[str, Any] = {
            role: Earlier(change(one.preset), one.lineage.changed(change))
            for role, one in self.parents.items()
        }
        return replace(self, **parents)


@dataclass(frozen=True)
class Earlier:
    preset: Preset
    lineage: Lineage = field(default_factory=Lineage)
