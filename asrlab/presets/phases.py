"""A recipe as calls of `fit`: most often one, and for a second pass up to three."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from torch import nn

from asrlab.blocks.fusing import fusing, worth_fusing
from asrlab.models import Recogniser
from asrlab.presets.folder import STATE_FILE
from asrlab.presets.objectives import layer_weights
from asrlab.presets.values import Recipe
from asrlab.training import (
    Batch,
    Batches,
    Callback,
    Objective,
    Plan,
    Progress,
    fit,
    make_optimisers,
    word_error_term,
)
from asrlab.training.optimisers import adafactor
from asrlab.training.sharding import shard

_GENTLY = 0.05  # of the rate: minimum word error training only adjusts a model that is good already
_CROSS_ENTROPY_BESIDE = 0.01


class Phase(NamedTuple):
    """`trains` is the part of the model that learns. The rest stays as it is, in evaluation mode."""

    trains: nn.Module
    objective: Objective
    steps: int
    rate: float
    graphs: bool = True


def phases(model: Recogniser, recipe: Recipe, objective: Objective) -> list[Phase]:
    learning = [term for _, term in objective.terms.values() if isinstance(term, nn.Module)]
    on_the_host = recipe.crf or recipe.strategy.risk or recipe.strategy.self_training
    graphs = not on_the_host
    if not recipe.second_pass or model.decoder is None:
        whole = nn.ModuleList([model, *learning]) if learning else model
        return [Phase(whole, objective, recipe.steps, recipe.rate, graphs)]
    second = round(recipe.second_pass * recipe.steps)
    third, terms = round(recipe.word_errors * second), dict(objective.terms)
    _, attention = terms.pop("attention")
    first_pass = nn.ModuleList(part for part in (*model.children(), *learning) if part is not model.decoder)
    rescorer = replace(objective, terms={"attention": (1.0, attention)}, frozen=True)
    risk = replace(
        rescorer,
        terms={"attention": (_CROSS_ENTROPY_BESIDE, attention), "word errors": (1.0, word_error_term)},
    )
    return [
        Phase(first_pass, replace(objective, terms=terms), recipe.steps - second, recipe.rate, graphs),
        Phase(model.decoder, rescorer, second - third, recipe.rate, graphs),
        Phase(model.decoder, risk, third, _GENTLY * recipe.rate, graphs=False),
    ]


def fit_phases(
    objective: Objective,
    recipe: Recipe,
    batches: Batches,
    seed: int,
    folder: Path | None,
    callbacks: Sequence[Callback],
    sharded: bool = False,
) -> Progress:
    """Each phase resumes from a file of its own. To the callbacks they are all one run."""
    model, before = objective.model, Progress(0, recipe.steps)

    def overall(own: Progress) -> Progress:
        history = (*before.history, *(row | {"step": before.step + row["step"]} for row in own.history))
        return Progress(
            before.step + own.step,
            recipe.steps,
            before.seconds + own.seconds,
            before.skipped + own.skipped,
            history,
        )

    def next_batches(step: int) -> Iterator[Batch]:
        return batches(before.step + step)

    def report(own: Progress) -> None:
        progress = overall(own) if before.step else replace(own, steps=recipe.steps)
        for callback in callbacks:
            callback(progress)

    for number, phase in enumerate(phases(model, recipe, objective)):
        if not phase.steps:
            continue
        terms = shard(phase.trains, phase.objective, model.encoder.blocks) if sharded else phase.objective
        own = set(phase.trains.parameters()) if recipe.optimiser == "muon" else set()
        for_muon = [weight for weight in layer_weights(model) if weight in own]
        state = folder and folder / (f"{number}-{STATE_FILE}" if number else STATE_FILE)
        plan = Plan(phase.steps, seed, recipe.warm_up, state, graphs=phase.graphs)
        optimisers = (
            adafactor(phase.trains, phase.rate, recipe.weight_decay)
            if recipe.optimiser == "adafactor"
            else make_optimisers(phase.trains, for_muon, phase.rate, recipe.weight_decay)
        )
        with fusing(not sharded and worth_fusing(model.encoder.blocks, phase.steps)):
            before = overall(fit(phase.trains, next_batches, terms, optimisers, plan, [report]))
    return before
