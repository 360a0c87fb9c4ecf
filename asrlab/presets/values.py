"""A system as a value: its model, and how to train it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from asrlab.blocks import CEPSTRAL, EncoderConfig
from asrlab.corpora import Characters, Subwords
from asrlab.masks import Window
from asrlab.models import DecoderConfig, HmmConfig, ModelConfig, Search, TransducerConfig, load_lm
from asrlab.models.families import family_of
from asrlab.settings import check_fields, describe
from asrlab.training import Augmentation, Batching


@dataclass(frozen=True)
class Strategy:
    """What is added to plain supervised training. Any of these combine.

    Attributes:
        semantic_mask: the share of words whose frames are hidden. It needs word times.
        centre, speaker_variance: the weights of those two losses. They need speakers.
        distillation: the weight of matching the distributions of the `teacher` that `train` is given.
        risk: the weight of the errors expected of the model's own `listed` best transcripts.
        risk_lm: the weight of the preset's language model in making and scoring that list.
        self_training: label the `unlabelled` speech that `train` is given, afresh in each batch.
        guessed: the weight of those labels, and of all model-labelled ones, beside given ones.
        speech_coding: the weight of predicting hidden spans of the audio, `unlabelled` speech included.
        text_coding: the weight of the decoder's loss as a language model, on the transcripts and `text`.
        transcribed: the weight of all the usual losses. At 0, the two above are a pretraining.
    """

    semantic_mask: float = 0.0
    centre: float = 0.0
    speaker_variance: float = 0.0
    distillation: float = 0.0
    risk: float = 0.0
    listed: int = 2
    self_training: bool = False
    guessed: float = 1.0
    risk_lm: float = 0.0
    speech_coding: float = 0.0
    text_coding: float = 0.0
    transcribed: float = 1.0

    def __post_init__(self) -> None:
        check_fields(self)
        if not 0 <= min(vars(self).values()) <= max(vars(self).values()) <= 1000:
            raise ValueError(f"a strategy's values run from 0 to 1,000, not as in {self}")
        if self.semantic_mask > 1 or not 2 <= self.listed <= 32:
            raise ValueError("semantic_mask is a share of at most 1, and listed runs from 2 to 32")
        if self.risk_lm and not self.risk:
            raise ValueError("risk_lm is part of minimum risk training, so risk must be above 0")
        if not (self.transcribed or self.speech_coding or self.text_coding or self.distillation):
            raise ValueError("with transcribed at 0, there must be a coding or a distillation to learn from")

    @property
    def hears_unlabelled(self) -> bool:
        return bool(self.self_training or self.speech_coding)


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        rate: the peak learning rate, reached after the share `warm_up` of the steps.
        optimiser: for the layers' matrices. Everything else uses AdamW, unless it is "adafactor".
        consistency: the weight of `consistency_term`. Above 0, each batch is seen twice.
        ctc: the CTC loss's weight; a decoder or transducer has the rest of 1. At 0 there is no CTC head.
        smoothing, neighbours: the decoder's label smoothing, as in `smoothed_cross_entropy`.
        label_dropout: the share of earlier labels hidden from a decoder or predictor, which would
            otherwise learn a small corpus's sentences by heart.
        guidance: the weight, within the decoder's loss, of attending near each label's CTC spike.
        noises: short sounds with no text, for each utterance. `Batching.joined` puts them beside speech.
        crf: to train by CTC-CRF, the order of the n-gram of labels that it is normalised with.
        constraint: the weight, within the decoder's loss, of attention past the end of a label's word.
        second_pass: the share of the steps, at the end, in which the decoder learns and all else is frozen.
        word_errors: the share of those in which it minimises the word errors expected of an n-best list.
    """

    steps: int = 4000
    rate: float = 6e-3
    warm_up: float = 0.1
    weight_decay: float = 0.2
    optimiser: Literal["muon", "adamw", "adafactor"] = "muon"
    batching: Batching = field(default_factory=Batching)
    augmentation: Augmentation = field(default_factory=Augmentation)
    consistency: float = 0.0
    ctc: float = 1.0
    smoothing: float = 0.0
    neighbours: bool = False
    label_dropout: float = 0.0
    noises: float = 0.0
    guidance: float = 0.0
    crf: int | None = None
    constraint: float = 0.0
    second_pass: float = 0.0
    word_errors: float = 0.0
    strategy: Strategy = field(default_factory=Strategy)

    def __post_init__(self) -> None:
        check_fields(self)
        for name in (
            "ctc",
            "smoothing",
            "label_dropout",
            "noises",
            "guidance",
            "constraint",
            "second_pass",
            "word_errors",
        ):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        if (self.consistency or self.guidance) and not self.ctc:
            raise ValueError("consistency and guidance need a CTC head, so ctc must be above 0")
        if self.word_errors and not self.second_pass:
            raise ValueError("word_errors is a share of the second pass, so that must be above 0")
        if self.crf and (self.ctc < 1 or self.batching.joined):
            raise ValueError("CTC-CRF needs a ctc weight of 1, and its n-gram knows no joined utterances")


@dataclass(frozen=True)
class HmmRecipe:
    """How to train a GMM-HMM.

    Attributes:
        states: the most tied triphone states; None keeps to monophones.
        gaussians: the most in a state, a power of two.
        viterbi: train on the best path alone, not on all as Baum-Welch does.
        dictionary: a file of pronunciations. By default the corpus's own, if it has one.
        spell: use letters as the units, even so.
        network: go on to a hybrid: the preset's encoder learns each frame's state, in the Gaussians' place.
    """

    states: int | None = None
    gaussians: int = 8
    viterbi: bool = False
    dictionary: str | None = None
    spell: bool = False
    network: bool = False

    def __post_init__(self) -> None:
        check_fields(self)
        object.__setattr__(self, "dictionary", self.dictionary and str(self.dictionary))
        if self.gaussians.bit_count() > 1 or self.gaussians > 256:
            raise ValueError(f"gaussians must be a power of two, up to 256, not {self.gaussians}")


@dataclass(frozen=True)
class LmRecipe:
    """How to train a language model. `order` and `prune` are `kneser_ney`'s; the rest are for networks."""

    kind: Literal["ngram", "lstm", "transformer"] = "ngram"
    order: int = 3
    prune: int = 0
    width: int = 128
    layers: int = 2
    dropout: float = 0.0
    steps: int = 2000
    rate: float = 6e-3

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["prune"])


@dataclass(frozen=True)
class Preset:
    """A model and its training.

    Attributes:
        subwords: how many to learn from the transcripts; None keeps to characters.
        hmm: makes it an HMM system.
        lm: a language model to make from the transcripts, which `search` then uses.
    """

    name: str
    encoder: EncoderConfig
    recipe: Recipe
    decoder: DecoderConfig | None = None
    transducer: TransducerConfig | None = None
    search: Search = field(default_factory=Search)
    subwords: int | None = None
    hmm: HmmRecipe | None = None
    lm: LmRecipe | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.hmm and (self.subwords or self.decoder or self.transducer or self.recipe.batching.joined):
            raise ValueError("an HMM system has no subwords, decoder or transducer, and joins no utterances")
        if self.hmm and not self.hmm.network and self.encoder != CEPSTRAL:
            raise ValueError(
                "Gaussians take the encoder CEPSTRAL; for any other, set network in the HmmRecipe"
            )

    @property
    def needs_word_times(self) -> bool:
        timing, recipe = self.decoder and self.decoder.timing, self.recipe
        return bool(self.encoder.scout or timing or recipe.constraint or recipe.strategy.semantic_mask)

    @property
    def needs_language(self) -> bool:
        return self.encoder.needs_language or bool(self.decoder and self.decoder.by_family)

    def model_config(
        self, tokens: Characters | Subwords, hmm: HmmConfig | None = None, languages: Sequence[str] = ()
    ) -> ModelConfig:
        """Without `languages`, it has the encoder's own list if it needs one, or else a single "und"."""
        if (self.recipe.ctc < 1) != bool(self.decoder or self.transducer):
            raise ValueError(
                "the recipe's ctc weight must be below 1 with a decoder or transducer, and 1 without"
            )
        if (self.recipe.second_pass or self.recipe.constraint) and not self.decoder:
            raise ValueError("second_pass and constraint train a decoder, and this preset has none")
        if (
            not self.recipe.ctc
            and self.decoder
            and (self.recipe.second_pass or self.decoder.attention == "counted")
        ):
            raise ValueError("a second pass and counted attention need a CTC head, so ctc must be above 0")
        languages = (languages or self.encoder.languages or ["und"]) if self.needs_language else ()
        return ModelConfig(
            replace(self.encoder, languages=tuple(languages)),
            tokens.symbols,
            self.recipe.batching.contexts[0],
            merges=tokens.merges if isinstance(tokens, Subwords) else (),
            ctc=self.recipe.ctc > 0 and not self.hmm,
            decoder=self.decoder,
            transducer=self.transducer,
            search=self.search,
            hmm=hmm,
            families=tuple(map(family_of, languages)) if self.decoder and self.decoder.by_family else (),
        )

    def under(self, *contexts: Window) -> Self:
        """Trained under these windows instead; the first is the one it then listens under."""
        return self.with_recipe(batching=replace(self.recipe.batching, contexts=contexts))

    def with_encoder(self, **changes: Any) -> Self:
        return replace(self, encoder=replace(self.encoder, **changes))

    def with_recipe(self, **changes: Any) -> Self:
        return replace(self, recipe=replace(self.recipe, **changes))

    def with_strategy(self, **changes: Any) -> Self:
        return self.with_recipe(strategy=replace(self.recipe.strategy, **changes))

    def training_settings(self) -> dict[str, Any]:
        """All that decides the trained weights, besides the data and the seed."""
        described = describe(replace(self, search=Search(), lm=None))
        if self.recipe.strategy.risk_lm:
            described["lm"] = (
                describe(self.lm) if self.lm else self.search.lm and load_lm(self.search.lm).fingerprint
            )
        return {name: value for name, value in described.items() if name != "name"}

    def ctc_baseline(self) -> Self:
        """The same encoder, windows and training under a CTC head alone, with no suppression."""
        encoder, recipe = (
            replace(self.encoder, suppression=None),
            replace(self.recipe, ctc=1.0, constraint=0, second_pass=0, word_errors=0),
        )
        return type(self)(f"{self.name}-ctc", encoder, recipe, subwords=self.subwords)
