"""From a preset and a corpus to a trained model."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from asrlab.audio import HOP
from asrlab.corpora import Corpus, Source, Utterance
from asrlab.corpora.text import serialised
from asrlab.devices import choose_device, device_name
from asrlab.models import ModelConfig, Recogniser, load, save, tune
from asrlab.models.timing import measure_lag
from asrlab.presets import catalogue
from asrlab.presets.folder import HMM_STATE_FILE, check_settings, claim
from asrlab.presets.hmm_training import HmmTrainer
from asrlab.presets.language import train_lm
from asrlab.presets.material import gather
from asrlab.presets.objectives import objective_for
from asrlab.presets.phases import fit_phases
from asrlab.presets.strategies import with_strategy
from asrlab.presets.transfer import fine_tuning, hash_weights, inherit
from asrlab.presets.values import Preset, Strategy
from asrlab.training import Batches, Callback, Examples, Progress, ProgressBar
from asrlab.training.features import remove_features
from asrlab.training.mixtures import Mixtures
from asrlab.training.processes import join_processes, process_count, rank, wait_for_all
from asrlab.training.sharding import gathered


def train(
    preset: str | Preset,
    corpus: "Source | Sequence[Source]",
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    callbacks: Sequence[Callback] | None = None,
    features: str | os.PathLike[str] | None = None,
    start: Recogniser | None = None,
    parts: Sequence[str] | None = None,
    teacher: Recogniser | None = None,
    unlabelled: "Source | Sequence[Utterance] | None" = None,
    text: "Iterable[str] | Source" = (),
    shard: bool = False,
) -> Recogniser:
    """Train a preset on the training part of one corpus or several; one named twice is seen twice as often.

    With `out`, the model is saved there as it trains, and the same call resumes a stopped run.
    The default callback is a progress bar. Under torchrun, the processes share every batch, and
    with `shard` the model too.
    `features` is a folder that keeps the corpus's features for other runs; by default they are kept in
    `out`, until the run ends. `start` is a model of the preset's shape, whose weights it begins from, or
    only those of its `parts`. `teacher` and `unlabelled` are for the recipe's `Strategy`. `text` is more
    sentences, for that or for the preset's language model.
    """
    preset = catalogue.preset(preset) if isinstance(preset, str) else preset
    preset = preset if steps is None else preset.with_recipe(steps=steps)
    if not 0 <= seed < 2**32:
        raise ValueError(f"the seed must be between 0 and 2³² − 1, not {seed}")
    device, folder = join_processes(choose_device(device)), None if out is None else Path(out).expanduser()
    material, recipe = gather(preset, corpus, unlabelled, teacher, text), preset.recipe
    corpora, utterances, _, tokens, lexicon, sentences = material
    if lexicon and (start or process_count() > 1):
        raise ValueError("an HMM system trains from a flat start, in one process")
    if shard and (recipe.optimiser == "muon" or recipe.second_pass or recipe.strategy != Strategy()):
        raise ValueError(
            "a sharded run takes the optimiser adamw or adafactor, and no second pass or strategy"
        )
    if parts is not None and (start is None or isinstance(parts, str)):
        raise ValueError("parts is a list of what to take from the model to `start` from")
    texts, callbacks = [one.text for one in utterances], [ProgressBar()] if callbacks is None else callbacks
    written = folder if rank() == 0 else None
    store = Path(features).expanduser() if features else folder and folder / "features"

    with nullcontext() if written is None else claim(written):
        heard = material.fingerprint(preset)
        if written is not None:
            settings: dict[str, Any] = preset.training_settings() | {"seed": seed, "data": heard}
            settings |= {
                name: hash_weights(one) for name, one in [("start", start), ("teacher", teacher)] if one
            }
            settings |= {"parts": list(parts)} if parts is not None else {}
            settings |= {"lexicon": lexicon.fingerprint} if lexicon else {}
            if not recipe.second_pass:  # a run may be extended, unless that would move its phases
                settings["recipe"].pop("steps", None)
            check_settings(written, settings)
        wait_for_all()
        if timed := preset.needs_word_times:
            from asrlab.presets.word_times import force_aligned  # which trains an HMM, by this function

            utterances = list(force_aligned(Corpus(corpora[0].name, tuple(utterances))).train)
        nemo = preset.encoder.features == "nemo"
        examples = Examples(utterances, tokens, nemo, recipe.noises, store, timed, material.unlabelled)
        data = {"corpora": [each.name for each in corpora], "utterances": len(examples.signatures)}
        data |= {"hours": round(examples.seconds / 3600, 3), "fingerprint": heard} | material.origins()
        if recipe.batching.speakers > 1:
            examples = Mixtures(examples, recipe.batching.speakers, tokens.encode(serialised(["", ""])), seed)
        card: dict[str, Any] = {
            "preset": preset.name,
            "trained_on": data,
            "seed": seed,
            "recipe": asdict(recipe),
        }

        if preset.hmm and lexicon:
            hmm = HmmTrainer(preset.hmm, lexicon, examples, texts)
            passes = None if preset.hmm.network else recipe.steps
            progress = hmm.train(passes, seed, folder and folder / HMM_STATE_FILE, callbacks)
            model = hmm.equip(_new_model(preset.model_config(tokens, hmm.config()), preset, examples, seed))
        else:
            model = _new_model(preset.model_config(tokens, None, material.languages), preset, examples, seed)
        if start is not None:
            inherit(model, start, parts)
            card["started_from"] = {name: start.card.get(name) for name in ("preset", "trained_on")}
        if teacher is not None:
            card["taught_by"] = {name: teacher.card.get(name) for name in ("preset", "trained_on")}
            teacher = deepcopy(teacher).to(device).eval()
        keeper = _Keeper(model.to(device), card, written)
        options: dict[str, Any] = {"tokens": tokens, "seed": seed, "device": device, "callbacks": []}
        lm = train_lm(sentences, preset.lm, **options) if preset.lm else preset.search.lm
        if preset.encoder.block:  # Gaussians have no network under them
            keeper.seconds_before = progress.seconds if lexicon else 0
            batches = Batches(examples, recipe.batching, seed, device)
            spelled = material.spelled() if recipe.strategy.text_coding else []
            objective = with_strategy(
                objective_for(model, recipe, examples), recipe.strategy, teacher, lm, spelled
            )
            progress = fit_phases(
                objective, recipe, batches, seed, folder, [*[keeper] * (not shard), *callbacks], shard
            )
            keeper.model = model = _unsharded(model) if shard else model
        if preset.lm:
            search, dev = preset.search.with_lm(lm), [one for each in corpora for one in each.dev]
            model.config = replace(model.config, search=tune(model, dev, search) if dev else search)
        model.config = replace(model.config, lag=measure_lag(model, utterances))
        keeper(progress, now=True)
        wait_for_all()
        if written is not None and not features:
            remove_features(written / "features")
    return model


def fine_tune(
    model: str | os.PathLike[str] | Recogniser,
    corpus: "Source | Sequence[Source]",
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Recogniser:
    """`train` from a model's weights, under `fine_tuning`'s recipe and in the corpus's own alphabet."""
    start = model if isinstance(model, Recogniser) else load(model, "cpu")
    return train(fine_tuning(start), corpus, out, start=start, **options)


def _new_model(config: ModelConfig, preset: Preset, examples: Examples, seed: int) -> Recogniser:
    if config.decoder and config.decoder.kind == "parallel":
        length = max(config.decoder.length, 2 + max(map(len, examples.labels)))
        config = replace(config, decoder=replace(config.decoder, length=length))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = Recogniser(config)
    longest = max(100, model.encoder.length(HOP * int(examples.frames.max())))
    streams = any(
        model.encoder.needs(0, window).last is not None for window in preset.recipe.batching.contexts
    )
    model.config = replace(config, longest=longest, tail=0.4 if streams and not config.hmm else 0.0)
    model.trained_on = examples.signatures
    if preset.encoder.statistics == "fixed":
        model.encoder.standardise.load_state_dict({"mean": examples.mean, "deviation": examples.deviation})
    return model


def _unsharded(model: Recogniser) -> Recogniser:
    whole = Recogniser.empty(model.config)
    whole.load_state_dict({name: gathered(value) for name, value in model.state_dict().items()}, assign=True)
    whole.trained_on = model.trained_on
    return whole.to(model.encoder.log_mel.window.device)


class _Keeper:
    """A callback that keeps the model's card true, and saves the model every minute."""

    def __init__(self, model: Recogniser, card: dict[str, Any], folder: Path | None) -> None:
        self.model, self.folder, self.saved = model, folder, time.monotonic()
        self.seconds_before = 0.0  # spent on a hybrid's alignments
        several = f"{process_count()} × " if process_count() > 1 else ""
        self.card = card | {"device": several + device_name(model.encoder.log_mel.window.device)}

    def __call__(self, progress: Progress, now: bool = False) -> None:
        seconds = round(self.seconds_before + progress.seconds, 1)
        done = {"steps": progress.step, "seconds": seconds, "skipped": progress.skipped}
        self.model.card = self.card | done
        if self.folder and (now or time.monotonic() - self.saved > 60):
            save(self.model, self.folder)
            self.saved = time.monotonic()
