"""What a recipe asks `fit` to minimise."""

from functools import partial

from torch import Tensor

from asrlab.corpora.text import CHANGE
from asrlab.graphs import CtcCrf, label_model
from asrlab.models import Recogniser
from asrlab.presets.values import Recipe
from asrlab.training import (
    Examples,
    Objective,
    attention_term,
    boundary_term,
    consistency_term,
    count_term,
    crf_term,
    ctc_term,
    state_term,
    transducer_term,
    twice,
)
from asrlab.training.decoder_terms import family_term
from asrlab.training.mixtures import lone_ctc_term, permutation_invariant
from asrlab.training.objective import Term, Transform

_CTC_BESIDE_CRF = 0.1
_COUNT = 0.2  # as in SCAMA


def layer_weights(model: Recogniser) -> list[Tensor]:
    """Those that Muon may take."""
    stacks = [model.decoder, model.transducer and model.transducer.predictor]
    return [
        *model.encoder.blocks.parameters(),
        *(weight for stack in stacks if stack for weight in stack.matrices()),
    ]


def objective_for(model: Recogniser, recipe: Recipe, examples: Examples) -> Objective:
    """Without the recipe's strategy, which `with_strategy` adds."""
    rest, dropout = 1 - recipe.ctc, recipe.label_dropout
    attention = partial(
        attention_term,
        smoothing=recipe.smoothing,
        neighbours=recipe.neighbours,
        label_dropout=dropout,
        guidance=recipe.guidance,
        constraint=recipe.constraint,
    )
    terms: dict[str, tuple[float, Term]] = {
        "ctc": (recipe.ctc, ctc_term),
        "attention": (rest if model.decoder else 0, attention),
        "transducer": (rest if model.transducer else 0, partial(transducer_term, label_dropout=dropout)),
        "consistency": (recipe.consistency, consistency_term),
        "count": (
            _COUNT if model.config.decoder and model.config.decoder.attention == "counted" else 0,
            count_term,
        ),
        "boundary": (float(all(map(model.encoder.scouts, recipe.batching.contexts))), boundary_term),
    }
    if recipe.crf:
        loss = CtcCrf(label_model(examples.labels, recipe.crf), len(model.tokens))
        terms |= {"ctc": (_CTC_BESIDE_CRF, ctc_term), "crf": (1.0, partial(crf_term, loss=loss))}
    if model.hmm:
        terms = {"states": (1.0, state_term)}
    if model.config.families:
        terms["attention"] = rest, partial(family_term, term=attention)
    separate = None
    if recipe.batching.speakers > 1:
        (change,) = model.tokens.encode(CHANGE)
        if model.config.encoder.per_speaker:
            separate = partial(permutation_invariant, change=change)
        else:
            terms["ctc"] = recipe.ctc, partial(lone_ctc_term, change=change)
    transforms: list[Transform] = [*[twice] * bool(recipe.consistency), recipe.augmentation]
    return Objective(
        model, transforms, {name: term for name, term in terms.items() if term[0]}, separate=separate
    )
