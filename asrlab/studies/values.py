"""A study as a value: the variants to train, and what is claimed of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from asrlab.presets import Preset
from asrlab.settings import check_fields
from asrlab.studies.lineage import Earlier, Lineage

CONTROL = "crippled control"
Metric = Literal["wer", "cer", "mer"]


@dataclass(frozen=True)
class Variant:
    """One row of a study.

    Attributes:
        paper: the published error rate of what it stands for, in percent.
        source: where that is printed, if not in the study's own source.
        baseline: the variant that it is compared with; by default the study's first. It may name itself,
            and so begin a new group of rows.
        series: the line that it lies on in a plot of error against look-ahead.
        paper_look_ahead: that system's mean look-ahead in ms.
        lineage: the earlier runs that it starts from or learns from.
    """

    name: str
    preset: Preset
    paper: float | None = None
    source: str = ""
    baseline: str | None = None
    series: str = ""
    paper_look_ahead: float | None = None
    lineage: Lineage = field(default_factory=Lineage)

    @property
    def runs(self) -> list[Earlier]:
        """Its ancestors, and then itself."""
        return [*dict.fromkeys(self.lineage.ancestors()), Earlier(self.preset, self.lineage)]


@dataclass(frozen=True)
class Claim:
    """That the variant `lower` has a lower error rate than `higher`.

    Attributes:
        alike: the claim is instead that they are within a tenth of `higher`'s rate of each other.
        measure: a column of the results to compare in place of the error rate, or one for each side.
    """

    text: str
    lower: str
    higher: str
    alike: bool = False
    measure: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.measure, list):  # as JSON gives it back
            object.__setattr__(self, "measure", tuple(self.measure))


@dataclass(frozen=True)
class Study:
    """Variants that are trained alike and compared.

    Attributes:
        name: for its files, so letters, digits, hyphens and underscores.
        about: a line for the figure, which says what the variants' names mean.
        source: of the variants' published figures.
        metric: the error rate that the claims are about.
        seconds: a speaker's shorter utterances are joined until they last this long.
        control: whether to add a crippled copy of the first variant, which must come out worse.
        timed: whether it needs word times. Where the corpus has none, an HMM aligns it first.
        scarce: whether it is about scarce labels. Unless unlabelled speech is given, a quarter of the
            training part stays whole, half loses its text, and a quarter its audio.
        mixing: what its recordings are made to mix: overlapping "speakers", or "languages" within a sentence.
    """

    name: str
    variants: Sequence[Variant]
    claims: Sequence[Claim] = ()
    about: str = ""
    source: str = ""
    metric: Metric = "wer"
    seconds: float = 0.0
    control: bool = True
    timed: bool = False
    scarce: bool = False
    mixing: Literal["nothing", "speakers", "languages"] = "nothing"

    def __post_init__(self) -> None:
        check_fields(self)
        if not re.fullmatch(r"\w[\w-]{0,79}", self.name) or self.name.lower() == "results":
            raise ValueError(f"{self.name!r} cannot name a study's files; use letters, digits and hyphens")
        if not self.variants or not all(isinstance(one.preset, Preset) for one in self.variants):
            raise ValueError(f"{self.name}: a study needs variants, each with a Preset")
        if not 0 <= self.seconds <= 15:
            raise ValueError(f"{self.name}: utterances are joined to at most 15 s, not {self.seconds}")
        names = [one.name for one in self.rows]
        if twice := [name for name in names if names.count(name) > 1 or not name.strip()]:
            raise ValueError(f"{self.name}: each variant needs a name of its own, and {twice[0]!r} is not")
        named = [one.baseline for one in self.rows] + [n for c in self.claims for n in (c.lower, c.higher)]
        if unknown := [name for name in named if name not in names]:
            raise ValueError(f"{self.name}: there is no variant {unknown[0]!r}; choose from {names}")
        if len({(one.preset.recipe.steps, one.preset.recipe.batching.seconds) for one in self.rows}) > 1:
            raise ValueError(f"{self.name}: variants must have equal budgets, in steps and seconds a batch")

    @property
    def rows(self) -> list[Variant]:
        """The variants and the control, each with its baseline and source filled in."""
        first = self.variants[0]
        control = [Variant(CONTROL, crippled(first.preset))] if self.control else []
        return [
            replace(one, baseline=one.baseline or first.name, source=one.source or self.source)
            for one in (*self.variants, *control)
        ]

    def with_steps(self, steps: int) -> Self:
        """Earlier runs keep their proportion."""

        def scaled(preset: Preset) -> Preset:
            share = preset.recipe.steps / self.variants[0].preset.recipe.steps
            return preset.with_recipe(steps=max(round(share * steps), min(steps, 1)))

        changed = (
            replace(v, preset=scaled(v.preset), lineage=v.lineage.changed(scaled)) for v in self.variants
        )
        return replace(self, variants=list(changed))

    def only(self, *names: str) -> Self:
        """A smaller study: these rows with their baselines, and the claims among them."""
        rows = {one.name: one for one in self.rows}
        if unknown := [name for name in names if name not in rows]:
            raise ValueError(f"{self.name}: there is no variant {unknown[0]!r}; choose from {list(rows)}")
        kept = set(names)
        for _ in rows:  # a baseline may have a baseline
            kept |= {rows[name].baseline or name for name in kept}
        claims = [claim for claim in self.claims if {claim.lower, claim.higher} <= kept]
        variants = [one for name, one in rows.items() if name in kept - {CONTROL}]
        return replace(self, variants=variants, claims=claims, control=CONTROL in kept)


def crippled(preset: Preset) -> Preset:
    """The same system on one narrow layer. A study that cannot tell this apart shows nothing."""
    if preset.hmm and not preset.hmm.network:
        return replace(preset, hmm=replace(preset.hmm, states=None, gaussians=1))
    windows = (one[:1] if isinstance(one, Sequence) else one for one in preset.recipe.batching.contexts)
    width = 32 if preset.encoder.width > 32 else 8
    return preset.with_encoder(
        layers=1 + bool(preset.encoder.shared),
        shared=min(preset.encoder.shared, 1),
        width=width,
        heads=2,
        halve_before=(),
    ).under(*windows)
