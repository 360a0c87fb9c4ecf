"""The encoder and its parts, each a stage."""

from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.attention_weights import AttentionMaps, attention_weights
from asrlab.blocks.config import CEPSTRAL, CONFORMER, TRANSFORMER, EncoderConfig
from asrlab.blocks.convolution import Convolution
from asrlab.blocks.encoder import Encoder, LookAhead
from asrlab.blocks.feed_forward import FeedForward
from asrlab.blocks.layers import PARTS, block
from asrlab.blocks.suppression import is_weak
from asrlab.blocks.suppression_shares import SuppressionShares, suppression_shares

__all__ = [
    "CEPSTRAL",
    "CONFORMER",
    "PARTS",
    "TRANSFORMER",
    "AttentionMaps",
    "Convolution",
    "Encoder",
    "EncoderConfig",
    "FeedForward",
    "LookAhead",
    "SelfAttention",
    "SuppressionShares",
    "attention_weights",
    "block",
    "is_weak",
    "suppression_shares",
]
