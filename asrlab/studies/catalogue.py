"""The studies by name. Each is a function of the size, "classroom" or "paper"."""

from collections.abc import Callable

from asrlab.studies import (
    classical,
    conformer,
    decoders,
    designs,
    languages,
    overlap,
    scarce_labels,
    strategies,
    streaming,
)
from asrlab.studies.values import Study

STUDIES: dict[str, Callable[[str], Study]] = {
    "conformer-parts": conformer.parts,
    "conformer-combos": conformer.combos,
    "conformer-macaron": conformer.macaron,
    "conformer-heads": conformer.heads,
    "conformer-kernels": conformer.kernels,
    "speech-transformer": decoders.speech_transformer,
    "windows": streaming.windows,
    "chunk-sae": streaming.chunk_sae,
    "triggered": decoders.triggered,
    "was": streaming.was,
    "transducers": decoders.transducers,
    "hmm-to-e2e": classical.hmm_to_e2e,
    "language-models": classical.language_models,
    "streaming-designs": designs.streaming_designs,
    "decoders": designs.decoders,
    "transducer-training": strategies.transducer_training,
    "semi-supervised": scarce_labels.semi_supervised,
    "pretraining": scarce_labels.pretraining,
    "regularisers": strategies.regularisers,
    "multilingual": languages.multilingual,
    "code-switching": languages.code_switching,
    "overlap": overlap.overlap,
}


def study(name: str, size: str = "classroom") -> Study:
    if name not in STUDIES:
        raise ValueError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    if size not in ("classroom", "paper"):
        raise ValueError(f"a study's size is classroom or paper, not {size!r}")
    return STUDIES[name](size)
