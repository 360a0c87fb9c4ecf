"""Which decoder a config stands for, and which scorer a decoder takes."""

from torch import nn

from asrlab.blocks import EncoderConfig
from asrlab.models.counted_scorer import CountedScorer
from asrlab.models.decoder import AnyDecoder, Decoder
from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.models.heads import DecoderConfig
from asrlab.models.mixed_decoder import MixedDecoder
from asrlab.models.parallel_decoder import ParallelDecoder, ParallelScorer
from asrlab.models.recurrent_decoder import RecurrentDecoder

_KINDS = {"lstm": RecurrentDecoder, "mixed": MixedDecoder, "parallel": ParallelDecoder}


def make_decoder(config: DecoderConfig, encoder: EncoderConfig, classes: int) -> AnyDecoder:
    sizes = encoder.for_labels(config.layers, positions="absolute", heads=config.heads or encoder.heads)
    if config.kind == "transformer":
        return Decoder(sizes, nn.Embedding(classes, sizes.width), classes, config)
    return _KINDS[config.kind](sizes, config, classes)


def scorer_for(decoder: AnyDecoder, alone: bool = True) -> DecoderScorer:
    """`alone` is False where CTC takes part in the search."""
    if isinstance(decoder, Decoder) and decoder.counter is not None:
        return CountedScorer(decoder, decoder.counter, alone)
    return ParallelScorer(decoder) if isinstance(decoder, ParallelDecoder) else DecoderScorer(decoder)
