"""The presets by name. A variant is a `dataclasses.replace` of one."""

from asrlab.presets import (
    attention_models,
    classical,
    ctc_models,
    languages,
    other_decoders,
    speakers,
    streaming_designs,
    transducers,
)
from asrlab.presets.values import Preset

PRESETS: dict[str, dict[str, Preset]] = {
    sizes[0].name: dict(zip(("classroom", "paper"), sizes, strict=False))
    for sizes in (
        ctc_models.CONFORMER_CTC,
        (ctc_models.SMALL_CTC,),
        (transducers.SMALL_TRANSDUCER,),
        (ctc_models.ENGLISH,),
        attention_models.SPEECH_TRANSFORMER,
        attention_models.HYBRID,
        attention_models.CHUNK_SAE,
        attention_models.TRIGGERED,
        ctc_models.WAS,
        transducers.CONFORMER_TRANSDUCER,
        transducers.VGG_TRANSDUCER,
        transducers.TRANSFORMER_TRANSDUCER,
        transducers.CONV_TRANSFORMER_TRANSDUCER,
        transducers.LSTM_TRANSDUCER,
        transducers.RNA,
        transducers.NEURAL_TRANSDUCER,
        attention_models.U2,
        streaming_designs.AUGMENTED_MEMORY,
        streaming_designs.SCOUT,
        streaming_designs.MOCHA,
        streaming_designs.CONTEXTUAL_BLOCK,
        streaming_designs.SCAMA,
        streaming_designs.TRANSFORMER_XL,
        streaming_designs.TDS,
        streaming_designs.INCREMENTAL,
        other_decoders.LAS,
        other_decoders.LASO,
        other_decoders.SMAD,
        other_decoders.TWO_PASS,
        languages.MULTILINGUAL,
        languages.MULTI_ENCODER_DECODER,
        speakers.SOT,
        speakers.PIT,
        (classical.MONOPHONE,),
        (classical.TRIPHONE,),
        (classical.DNN_HMM,),
        (classical.CTC_CRF,),
    )
}


def preset(name: str, size: str = "classroom") -> Preset:
    if name not in PRESETS:
        raise ValueError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    if size not in PRESETS[name]:
        raise ValueError(f"{name} comes in the sizes {', '.join(PRESETS[name])}, not {size!r}")
    return PRESETS[name][size]
