"""A system as a value: its model, and how to train it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from asrlab.blocks import EncoderConfig
from asrlab.corpora import Characters, Subwords
from asrlab.masks import Window
from asrlab.models import DecoderConfig, ModelConfig, Search, TransducerConfig
from asrlab.settings import check_fields, describe
from asrlab.training import Augmentation, Batching


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        rate: the peak learning rate, reached after the share `warm_up` of the steps.
        optimiser: for the layers' matrices. Everything else uses AdamW.
        consistency: the weight of `consistency_term`. Above 0, each batch is seen twice.
        ctc: the CTC loss's weight; a decoder or transducer has the rest of 1. At 0 there is no CTC head.
        smoothing, neighbours: the decoder's label smoothing, as in `smoothed_cross_entropy`.
        label_dropout: the share of earlier labels hidden from a decoder or predictor, which would
            otherwise learn a small corpus's sentences by heart.
        guidance: the weight, within the decoder's loss, of attending near each label's CTC spike.
        noises: short sounds with no text, for each utterance. `Batching.joined` puts them beside speech.
    """

    steps: int = 4000
    rate: float = 6e-3
    warm_up: float = 0.1
    weight_decay: float = 0.2
    optimiser: Literal["muon", "adamw"] = "muon"
    batching: Batching = field(default_factory=Batching)
    augmentation: Augmentation = field(default_factory=Augmentation)
    consistency: float = 0.0
    ctc: float = 1.0
    smoothing: float = 0.0
    neighbours: bool = False
    label_dropout: float = 0.0
    noises: float = 0.0
    guidance: float = 0.0

    def __post_init__(self) -> None:
        check_fields(self)
        for name in ("ctc", "smoothing", "label_dropout", "noises", "guidance"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        if (self.consistency or self.guidance) and not self.ctc:
            raise ValueError("consistency and guidance need a CTC head, so ctc must be above 0")


@dataclass(frozen=True)
class Preset:
    """`subwords` is how many to learn from the transcripts; None keeps to characters."""

    name: str
    encoder: EncoderConfig
    recipe: Recipe
    decoder: DecoderConfig | None = None
    transducer: TransducerConfig | None = None
    search: Search = field(default_factory=Search)
    subwords: int | None = None

    def __post_init__(self) -> None:
        check_fields(self)

    def model_config(self, tokens: Characters | Subwords) -> ModelConfig:
        if (self.recipe.ctc < 1) != bool(self.decoder or self.transducer):
            raise ValueError(
                "the recipe's ctc weight must be below 1 with a decoder or transducer, and 1 without"
            )
        return ModelConfig(
            self.encoder,
            tokens.symbols,
            self.recipe.batching.contexts[0],
            merges=tokens.merges if isinstance(tokens, Subwords) else (),
            ctc=self.recipe.ctc > 0,
            decoder=self.decoder,
            transducer=self.transducer,
            search=self.search,
        )

    def under(self, *contexts: Window) -> Self:
        """Trained under these windows instead; the first is the one it then listens under."""
        return self.with_recipe(batching=replace(self.recipe.batching, contexts=contexts))

    def with_encoder(self, **changes: Any) -> Self:
        return replace(self, encoder=replace(self.encoder, **changes))

    def with_recipe(self, **changes: Any) -> Self:
        return replace(self, recipe=replace(self.recipe, **changes))

    def training_settings(self) -> dict[str, Any]:
        """All that decides the trained weights, besides the data and the seed."""
        return {name: value for name, value in describe(self).items() if name not in ("name", "search")}

    def ctc_baseline(self) -> Self:
        """The same encoder, windows and training under a CTC head alone, with no suppression."""
        encoder, recipe = replace(self.encoder, suppression=None), replace(self.recipe, ctc=1.0)
        return type(self)(f"{self.name}-ctc", encoder, recipe, subwords=self.subwords)
