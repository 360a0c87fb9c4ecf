"""A recogniser as a value."""

from dataclasses import dataclass, field, replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context, Window
from asrlab.models.heads import DecoderConfig, HmmConfig, TransducerConfig
from asrlab.models.searches import Search, methods


@dataclass(frozen=True)
class ModelConfig:
    """All that is needed to rebuild a model.

    Attributes:
        symbols: the characters or subwords that it can write; class 0 is the blank.
        context: the window used when a call names none.
        longest: the greatest distance, in frames, that it met in training. No frame looks further: an
            unbounded left context stops there, and full attention takes overlapping windows that long.
        merges: for subwords, how they are joined from characters.
        lag: the seconds by which it writes words late. Word times are moved back by this.
        tail: seconds of silence added to the audio, so that a late model can finish its last word.
        ctc, decoder, transducer, hmm: its heads.
        search: how it decodes when a call does not say.
        families: for a decoder `by_family`, that of each of the encoder's languages.
    """

    encoder: EncoderConfig
    symbols: tuple[str, ...]
    context: Window = field(default_factory=Context)
    longest: int = 500
    merges: tuple[str, ...] = ()
    lag: float = 0.0
    tail: float = 0.0
    ctc: bool = True
    decoder: DecoderConfig | None = None
    transducer: TransducerConfig | None = None
    search: Search = field(default_factory=Search)
    hmm: HmmConfig | None = None
    families: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.longest, int) or self.longest < 50:
            raise ValueError(f"longest must be 50 frames or more, not {self.longest!r}")
        if not (abs(self.lag) <= 10 and 0 <= self.tail <= 10):
            raise ValueError(f"lag and tail are limited to 10 s, not {self.lag!r} and {self.tail!r}")
        if self.decoder and self.decoder.triggered and not self.ctc:
            raise ValueError("triggered attention needs a CTC head for its triggers")
        if self.decoder and self.decoder.attention == "scouted" and not self.encoder.scout:
            raise ValueError("scouted attention needs an encoder with a scout")
        if self.decoder and self.decoder.timing and (self.decoder.heads or self.encoder.heads) < 2:
            raise ValueError("timing takes two heads, one for starts and one for ends")
        if (self.encoder.needs_language or self.families) and not self.encoder.languages:
            raise ValueError("an encoder that is told the language needs a list of languages")
        if self.encoder.branches > 1 and not self.encoder.per_speaker and (self.transducer or self.hmm):
            raise ValueError("the sum of an encoder's branches is read by CTC or a decoder")
        if (
            self.decoder
            and self.decoder.branches > 1
            and self.encoder.branches not in (1, self.decoder.branches)
        ):
            raise ValueError("the decoder needs one attention, or as many as the encoder has branches")
        self.searching(None)

    def searching(self, asked: Search | str | None) -> Search:
        """The search to run: the one asked for, or the default with another method, or the default."""
        search = self.search.by(asked) if isinstance(asked, str) else asked or self.search
        if search.method not in methods(self) and not (search.method == "graph" and self.ctc):
            raise ValueError(
                f"this model's heads allow the search {' or '.join(methods(self))}, not {search.method}"
            )
        return search

    def window(self, asked: Window | None) -> Window:
        """The window to run under: the one asked for or else the default, its past bounded by `longest`."""

        def bounded(context: Context) -> Context:
            return replace(context, left=self.longest) if context.chunk and context.left is None else context

        window = self.context if asked is None else asked
        return bounded(window) if isinstance(window, Context) else [bounded(each) for each in window]
