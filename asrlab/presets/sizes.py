"""What a model would need, worked out without building it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from asrlab.corpora import Characters
from asrlab.models import Recogniser
from asrlab.presets.values import Preset

if TYPE_CHECKING:
    import pandas as pd


def size_table(presets: Mapping[str, Preset], symbols: int = 3327) -> "pd.DataFrame":
    """Millions of parameters, and gigabytes in float32: of the weights, and with gradients and an optimiser.

    Activations come on top. Each model is built on the meta device, so this takes no memory.
    """
    import pandas as pd

    rows, tokens = {}, Characters(tuple(map(chr, range(0x4E00, 0x4E00 + symbols))))
    for name, preset in presets.items():
        model = Recogniser.empty(preset.model_config(tokens))
        weights = list(model.parameters())
        whole, encoder = (
            sum(weight.numel() for weight in part.parameters()) for part in (model, model.encoder)
        )
        factored = sum(
            w.numel() // w.shape[-1] + w.numel() // w.shape[-2] if w.ndim > 1 else w.numel() for w in weights
        )
        rows[name] = {
            "encoder, M": encoder / 1e6,
            "all, M": whole / 1e6,
            "weights, GB": 4 * whole / 1e9,
            "AdamW, GB": 16 * whole / 1e9,
            "Adafactor, GB": 4 * (2 * whole + factored) / 1e9,
        }
    return pd.DataFrame.from_dict(rows, orient="index")
