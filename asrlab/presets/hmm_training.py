"""A GMM-HMM from a flat start: monophones, then tied triphones, each with ever more Gaussians."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from asrlab.blocks import CEPSTRAL, Encoder
from asrlab.corpora import Corpus, split_words
from asrlab.files import write_atomically
from asrlab.graphs import HmmUnits, Lexicon
from asrlab.graphs.hmm import Transcribed, align_states, expect
from asrlab.graphs.mixtures import Counts, Mixtures, moments
from asrlab.graphs.tying import MOST_PHONES, POSITIONS, gather_contexts, tie_states, untied
from asrlab.masks import Context
from asrlab.models import HmmConfig, Recogniser
from asrlab.presets.values import HmmRecipe
from asrlab.search.hypothesis import Array
from asrlab.stages import Frames
from asrlab.training import Callback, Examples, Progress

MOST_HOURS = 200  # the features are held in memory
_VERSION = 1
_FLOOR = 0.01  # of a variance, as a share of that of all frames


def find_lexicon(recipe: HmmRecipe, corpora: Sequence[Corpus], texts: Sequence[str]) -> Lexicon:
    """The recipe's dictionary, or the corpora's own, or else spelling."""
    words = dict.fromkeys(word for text in texts for word in split_words(text))
    files = [recipe.dictionary] if recipe.dictionary else [corpus.dictionary for corpus in corpora]
    if recipe.spell or not all(files):
        lexicon = Lexicon.spelled(words)
    else:
        listed = Lexicon.of(
            one for file in files for one in Lexicon.read(Path(str(file)).expanduser()).entries
        )
        listed.require(words)
        heard = {unit for word in words for way in listed.words[word] for unit in way}
        lexicon = Lexicon.of(entry for entry in listed.entries if heard.issuperset(entry[1:]))
    if len(lexicon.units) > MOST_PHONES:
        raise ValueError(
            f"an HMM takes at most {MOST_PHONES} units, not {len(lexicon.units):,}; give it a dictionary"
        )
    return lexicon


def schedule(recipe: HmmRecipe) -> list[str]:
    """What comes before each pass of EM: "split" doubles the Gaussians, and "tie" grows the trees."""

    def growing(gaussians: int) -> list[str]:
        return ["split", "", ""] * round(math.log2(gaussians))

    if recipe.states is None:
        return [""] * 6 + growing(recipe.gaussians)
    return [""] * 6 + growing(2) + ["tie", "", ""] + growing(recipe.gaussians)


class HmmTrainer:
    """`texts` are the first examples' transcripts; any further examples hold no speech."""

    def __init__(self, recipe: HmmRecipe, lexicon: Lexicon, examples: Examples, texts: Sequence[str]) -> None:
        if examples.seconds > 3600 * MOST_HOURS:
            raise ValueError(
                f"an HMM trains on at most {MOST_HOURS} hours, not {examples.seconds / 3600:,.0f}"
            )
        self.recipe, self.lexicon, self.examples, encoder = recipe, lexicon, examples, Encoder(CEPSTRAL)
        self.words = [split_words(text) for text in texts] + [[]] * (len(examples) - len(texts))
        self._use(untied(len(lexicon.units)))
        self.mixtures = Mixtures(POSITIONS * len(lexicon.units), 1, encoder.width)
        self.frames = torch.zeros(len(self.mixtures.means), 1)  # that each Gaussian got in the last pass
        sounds = (Frames.of_one(torch.tensor(examples.joined([n])[0]).float()) for n in range(len(examples)))
        self.features = [encoder.encode_features(sound, Context()).values[0].half() for sound in sounds]
        sums = sum((moments(each.double()).sum(0) for each in self.features), torch.zeros(()))
        mean, square = (sums[1:] / sums[0]).float().chunk(2)
        self.mixtures.means[:], self.mixtures.variances[:] = mean, (square - mean**2).clamp(min=1e-4)
        self.floor = _FLOOR * self.mixtures.variances[0, 0]

    def train(
        self, passes: int | None, seed: int, file: Path | None, callbacks: Sequence[Callback]
    ) -> Progress:
        """The whole schedule, or its first `passes`. With a `file`, it resumes from there."""
        plan = schedule(self.recipe)[:passes]
        progress = self._restore(file, len(plan))
        began = time.monotonic() - progress.seconds
        for callback in callbacks:
            callback(progress)
        for step, before in list(enumerate(plan))[progress.step :]:
            if before == "split":
                self.mixtures.split(self.frames, torch.Generator().manual_seed(1000 * seed + step))
            if before == "tie":
                self._tie()
            # At a flat start all paths tie, so even Viterbi training begins by sharing the frames out.
            found = expect(self.mixtures, self._utterances(), viterbi=self.recipe.viterbi and step > 0)
            self.mixtures.update(found.counts, self.floor)
            self.frames, row = found.counts.frames, {"step": step + 1, "gaussians": -found.log_likelihood}
            progress = Progress(
                step + 1, len(plan), time.monotonic() - began, found.skipped, (*progress.history, row)
            )
            self._save(file, progress)
            for callback in callbacks:
                callback(progress)
        return progress

    def alignments(self) -> Iterator[Array]:
        return align_states(self.mixtures, self._utterances())

    def config(self) -> HmmConfig:
        spelled = all(entry[1:] == tuple(entry[0]) for entry in self.lexicon.entries)
        dictionary = () if spelled else tuple(map(" ".join, self.lexicon.entries))
        states, gaussians, _ = self.mixtures.means.shape
        return HmmConfig(self.lexicon.units, dictionary, states, None if self.recipe.network else gaussians)

    def equip(self, model: Recogniser) -> Recogniser:
        """Hand over the states. For a hybrid, the examples' labels become each frame's state."""
        assert model.hmm is not None
        model.hmm.tying.copy_(torch.from_numpy(self.units.tying))
        if model.hmm.mixtures is not None:
            model.hmm.mixtures.load_state_dict(self.mixtures.state_dict())
            return model
        paths = list(self.alignments())
        self.examples.labels = [path.tolist() for path in paths]
        frames = 1 + np.bincount(np.concatenate(paths), minlength=model.hmm.config.states)
        model.hmm.log_priors.copy_(torch.tensor(np.log(frames / frames.sum())))
        return model

    def _use(self, tying: Array) -> None:
        self.units, self._graphs = HmmUnits(tying), dict[tuple[str, ...], Transcribed]()

    def _utterances(self) -> Iterator[tuple[Tensor, Transcribed]]:
        for features, words in zip(self.features, map(tuple, self.words), strict=True):
            if words not in self._graphs:
                self._graphs[words] = Transcribed.of(self.units.transcript_graph(self.lexicon, words))
            yield features.float(), self._graphs[words]

    def _tie(self) -> None:
        """Grow the trees on the monophones' alignments, and give each leaf the Gaussian of its frames."""

        def in_context(path: Array) -> Array:
            phones, starts = self.units.phones(path)
            around = np.stack([np.append(0, phones[:-1]), phones, np.append(phones[1:], 0)], 1)
            return np.column_stack(
                [around.repeat(np.diff(starts, append=len(path)), 0), self.units.owners[1, path]]
            )

        pairs = zip(self.alignments(), self.features, strict=True)
        contexts, sums = gather_contexts(
            (in_context(path), moments(x.float()).numpy()) for path, x in pairs if len(path)
        )
        self._use(tie_states(self.units.units, contexts, sums, self.recipe.states or 0, self.floor.numpy()))
        shape = int(self.units.tying.max()) + 1, 1, len(self.floor)
        counts = Counts(*shape)
        np.add.at(counts.sums.numpy()[:, 0], self.units.tying[tuple(contexts.T)], sums)
        self.mixtures = Mixtures(*shape).update(counts, self.floor)

    def _save(self, file: Path | None, progress: Progress) -> None:
        if file is not None:
            note = list(json.dumps([_VERSION, asdict(progress)]).encode())
            own = {
                "tying": torch.tensor(self.units.tying),
                "frames": self.frames,
                "note": torch.tensor(note).byte(),
            }
            tensors = {name: value.contiguous() for name, value in (self.mixtures.state_dict() | own).items()}
            write_atomically(file, safetensors.torch.save(tensors))

    def _restore(self, file: Path | None, steps: int) -> Progress:
        if file is None or not file.exists():
            return Progress(0, steps)
        try:
            saved = safetensors.torch.load(file.read_bytes())
        except SafetensorError as error:
            raise ValueError(f"{file}: the training state is damaged ({error})") from None
        version, progress = json.loads(saved.pop("note").numpy().tobytes())
        if version != _VERSION:
            raise ValueError(f"{file}: format version {version}, but this asrlab reads {_VERSION}")
        if progress["step"] > steps:
            raise ValueError(f"{file.parent}: this run is already at step {progress['step']}, past {steps}")
        self._use(saved.pop("tying").numpy())
        self.frames, self.mixtures = saved.pop("frames"), Mixtures(*saved["means"].shape)
        self.mixtures.load_state_dict(saved)
        return replace(Progress(**progress), steps=steps, history=tuple(progress["history"]))
