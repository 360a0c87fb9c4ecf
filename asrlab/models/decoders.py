"""Which decoder a config stands for, and which scorer a decoder takes."""

from collections.abc import Sequence

from torch import nn

from asrlab.blocks import EncoderConfig
from asrlab.blocks.branches import Sum, SummingLinear
from asrlab.models.counted_scorer import CountedScorer
from asrlab.models.decoder import AnyDecoder, Decoder
from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.models.families import ByFamily
from asrlab.models.heads import DecoderConfig
from asrlab.models.mixed_decoder import MixedDecoder
from asrlab.models.parallel_decoder import ParallelDecoder, ParallelScorer
from asrlab.models.recurrent_decoder import RecurrentDecoder

_KINDS = {"lstm": RecurrentDecoder, "mixed": MixedDecoder, "parallel": ParallelDecoder}


def make_decoder(
    config: DecoderConfig, encoder: EncoderConfig, classes: int, families: Sequence[str] = ()
) -> AnyDecoder:
    if families:
        return ByFamily([make_decoder(config, encoder, classes) for _ in set(families)], families)
    width, heads = config.width or encoder.width, config.heads or encoder.heads
    sizes = encoder.for_labels(config.layers, positions="absolute", width=width, heads=heads)
    if config.kind == "transformer":
        decoder: AnyDecoder = Decoder(sizes, nn.Embedding(classes, width), classes, config)
    else:
        decoder = _KINDS[config.kind](sizes, config, classes)
    if width != encoder.width:
        decoder.bridge = SummingLinear(encoder.width, width)
    elif config.branches == 1 and encoder.branches > 1:
        decoder.bridge = Sum(width)
    return decoder


def scorer_for(decoder: AnyDecoder, alone: bool = True) -> DecoderScorer:
    """`alone` is False where CTC takes part in the search."""
    if isinstance(decoder, Decoder) and decoder.counter is not None:
        return CountedScorer(decoder, decoder.counter, alone)
    return ParallelScorer(decoder) if isinstance(decoder, ParallelDecoder) else DecoderScorer(decoder)
