"""Going on from a trained model, perhaps in another alphabet."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from asrlab.models import Recogniser
from asrlab.models.checkpoint import read_window
from asrlab.presets.values import Preset, Recipe
from asrlab.training import Batching

_BY_TOKEN = re.compile(r"^(head|(decoder(\.members\.\d+)?|transducer)\.output)\.|embedding(\.0)?\.weight$")
_KEPT = (
    "smoothing",
    "neighbours",
    "label_dropout",
    "guidance",
    "noises",
    "constraint",
    "second_pass",
    "word_errors",
)


def fine_tuning(model: Recogniser) -> Preset:
    """The model's own shape, windows and losses, under a short and gentle schedule."""
    config, before = model.config, model.card.get("recipe", {})
    if config.hmm:
        raise ValueError("an HMM system cannot be fine-tuned; train its preset on both corpora")
    # Its language model knows the old data's words, and perhaps only the old language.
    search = (
        config.search.by("greedy")
        if config.search.lm and config.search.method in ("prefix", "graph")
        else config.search
    )
    batching = before.get("batching", {})
    contexts = tuple(map(read_window, batching.get("contexts", ()))) or (config.context,)
    alone = config.decoder is None and config.transducer is None
    recipe = Recipe(
        steps=1500,
        rate=2e-3,
        weight_decay=0.05,
        batching=Batching(
            30,
            contexts=contexts,
            **{name: batching[name] for name in ("joined", "speakers") if name in batching},
        ),
        ctc=1.0 if alone else before.get("ctc", 0.3 * config.ctc),
        **{name: before[name] for name in _KEPT if name in before},
    )
    name = f"{model.card.get('preset', 'model')}, fine-tuned"
    subwords = len(config.symbols) if config.merges else None
    return Preset(
        name, config.encoder, recipe, config.decoder, config.transducer, search.with_lm(None), subwords
    )


@torch.no_grad()
def inherit(
    model: Recogniser, start: Recogniser, parts: Sequence[str] | None = None, branch: int | None = None
) -> None:
    """Copy `start` into `model`, or only these `parts`, such as "encoder" or "transducer.predictor".

    Where there is a row for each token or language, a new one keeps its random row. With `branch`, `start`
    has no branches, and goes into that one and into all that they share. By default it goes into each.
    """
    for part in parts or ():
        if not any(name.startswith(f"{part}.") for name in model.state_dict()):
            raise ValueError(f"this preset has no part {part!r} to take from the model to start from")
    if parts is None and set(model.config.families) != set(start.config.families):
        raise ValueError("the model to start from has decoders for other families of languages")
    old = start.state_dict()
    tokens = _shared_rows(("", *model.config.symbols), ("", *start.config.symbols))
    languages = _shared_rows(model.config.encoder.languages, start.config.encoder.languages)
    for name, weight in model.state_dict().items():
        if parts is not None and not name.startswith(tuple(f"{part}." for part in parts)):
            continue
        if name not in old and (inside := re.search(r"\.branches\.(\d+)", name)):
            if branch not in (None, int(inside[1])):
                continue
            name = name.replace(inside[0], "")
        # The alphabets may be the same size, so a shape does not tell.
        rows = tokens if _BY_TOKEN.search(name) else languages if ".by_language." in name else None
        if name not in old or weight.shape[bool(rows) :] != old[name].shape[bool(rows) :]:
            raise ValueError(f"the model to start from differs from the preset in {name}")
        if rows:
            weight[rows[0]] = old[name][rows[1]].to(weight)
        else:
            weight.copy_(old[name])
    longest = max(model.config.longest, start.config.longest)
    model.config = replace(model.config, longest=longest, lag=start.config.lag)
    if model.trained_on is not None and start.trained_on is not None:
        model.trained_on = np.unique(np.concatenate([start.trained_on, model.trained_on]), axis=0)


def _shared_rows(here: Sequence[str], there: Sequence[str]) -> tuple[list[int], list[int]]:
    """The places, in each list, of what both have."""
    places = {name: n for n, name in enumerate(there)}
    return [n for n, name in enumerate(here) if name in places], [
        places[name] for name in here if name in places
    ]


def hash_weights(model: Recogniser) -> str:
    digest = hashlib.sha256()
    for weight in model.state_dict().values():
        digest.update(weight.float().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:16]
