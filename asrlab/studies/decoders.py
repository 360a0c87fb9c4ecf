"""What stands on the encoder: attention decoders, triggered attention and transducers."""

from dataclasses import replace
from typing import Any

from asrlab.masks import Context
from asrlab.models import DecoderConfig, Search, TransducerConfig
from asrlab.presets import Preset, preset
from asrlab.studies.bases import QUICK_TRANSFORMER
from asrlab.studies.values import Claim, Study, Variant

# At the classroom size heads train beside CTC. Alone, they are slow to find the alignment.
_BESIDE_CTC = QUICK_TRANSFORMER.with_recipe(ctc=0.3, label_dropout=0.15)


def speech_transformer(size: str) -> Study:
    base, scale = preset("speech-transformer", "paper"), 2
    if size == "classroom":
        base = _BESIDE_CTC.with_encoder(front_end="speech-transformer").with_recipe(ctc=0.2, smoothing=0.1)
        base, scale = replace(base, search=Search("joint", 4, ctc=0.3)), 1

    def deep(encoder: int, decoder: int) -> Preset:
        return replace(base.with_encoder(layers=scale * encoder), decoder=DecoderConfig(scale * decoder))

    def weighted(ctc: float, paper: float) -> Variant:
        model = replace(deep(3, 3).with_recipe(ctc=ctc), search=replace(base.search, method="attention"))
        model = model if ctc < 1 else replace(model.ctc_baseline(), search=Search("prefix", base.search.beam))
        source = "arXiv:1609.06773, Table 1, WSJ si84 eval92 CER"
        return Variant(f"CTC weight {ctc:g}", model, paper, source, baseline="CTC weight 0.2")

    big = deep(6, 3).with_encoder(expansion=2 * base.encoder.expansion)
    return Study(
        "speech-transformer",
        [
            Variant("base", deep(3, 3), 12.20),
            Variant("with 2D attention", deep(3, 3).with_encoder(attention_2d=2), 11.43),
            Variant("deeper encoder", deep(4, 2), 11.95),
            Variant("deeper decoder", deep(2, 4), 13.26),
            Variant("big", big, 10.92),
            Variant("big, BLSTM encoder", big.with_encoder(block=("blstm", "ff"), positions="none"), 10.6),
            *(weighted(*row) for row in [(0.2, 14.53), (0, 17.01), (0.8, 21.30), (1, 20.34)]),
        ],
        [
            Claim("2D attention helps the base model.", "with 2D attention", "base"),
            Claim("Layers do more in the encoder than in the decoder.", "deeper encoder", "deeper decoder"),
            Claim("The big model beats the base.", "big", "base"),
            Claim("The Transformer matches a recurrent model.", "big", "big, BLSTM encoder", alike=True),
            Claim("Training with CTC helps a decoder.", "CTC weight 0.2", "CTC weight 0"),
            Claim("A small CTC weight beats a large one.", "CTC weight 0.2", "CTC weight 0.8"),
            Claim("That decoder beats CTC alone.", "CTC weight 0.2", "CTC weight 1"),
        ],
        "An attention model's parts. The CTC weights are decoded with attention alone, as in their paper.",
        "Dong, Xu and Xu, ICASSP 2018, WSJ eval92 WER",
    )


def triggered(size: str) -> Study:
    base = preset("triggered", size)
    if size == "classroom":
        decoder, search = DecoderConfig(1, "triggered"), replace(base.search, beam=4)
        base = replace(_BESIDE_CTC.with_recipe(smoothing=0.1), decoder=decoder, search=search)

    def row(encoder: int | None, decoder: int | None, paper: float) -> Variant:
        assert base.decoder is not None
        model = replace(base, decoder=replace(base.decoder, look_ahead=decoder or 18))
        model = model.under(Context() if encoder is None else Context(1, right=encoder))
        series = f"decoder {decoder}" if decoder else "CTC"
        return Variant(
            f"encoder {'all' if encoder is None else encoder}, {series}",
            model if decoder else replace(model, search=Search("prefix", base.search.beam)),
            paper,
            series=series,
            paper_look_ahead=None if encoder is None else 30 + 40 * (12 * encoder + (decoder or 0)),
        )

    published: dict[int | None, dict[int | None, float]] = {
        # by the encoder's look-ahead, then the decoder's; None there is CTC alone
        None: {18: 6.3, None: 7.0},
        3: {18: 7.2, None: 8.1},
        1: {18: 7.8, 6: 8.1, None: 8.6},
        0: {18: 8.0, 6: 8.6, None: 9.4},
    }
    return Study(
        "triggered",
        [
            row(encoder, decoder, paper)
            for encoder, rates in published.items()
            for decoder, paper in rates.items()
        ],
        [
            Claim("Look-ahead in the encoder helps.", "encoder 3, decoder 18", "encoder 0, decoder 18"),
            Claim("Look-ahead in the decoder helps.", "encoder 0, decoder 18", "encoder 0, decoder 6"),
            Claim("The triggered decoder beats CTC alone.", "encoder 1, decoder 18", "encoder 1, CTC"),
            Claim("An offline encoder is better still.", "encoder all, decoder 18", "encoder 3, decoder 18"),
        ],
        "Frames of look-ahead in each encoder layer, and past the decoder's trigger.",
        "arXiv:2001.02674, Table 2, LibriSpeech test-other WER",
    )


def transducers(size: str) -> Study:
    base = preset("transformer-transducer", "paper").under(Context())
    if size == "classroom":
        head = TransducerConfig("transformer", width=64, embedding=64, joiner=48)
        base = replace(_BESIDE_CTC, transducer=head, search=Search("transducer", 4, margin=6))

    def headed(left: int | None = 20, **changes: Any) -> Preset:
        assert base.transducer is not None
        return replace(base, transducer=replace(base.transducer, left=left, **changes))

    usual, recurrent = headed(), headed(predictor="lstm", left=None)
    # At half the rate CTC often has fewer frames than letters, so that pair writes subwords.
    in_subwords = replace(usual, subwords=64 if size == "classroom" else 4000)
    labels: dict[str, Any] = {
        "source": "arXiv:2002.02562, Table 5, LibriSpeech test-other WER",
        "baseline": "20 labels",
    }
    frames: dict[str, Any] = {
        "source": "arXiv:2008.05750, Table 2, LibriSpeech test-other WER",
        "baseline": "usual frames",
    }
    return Study(
        "transducers",
        [
            Variant("Transformer + Transformer", usual, 5.6),
            Variant("Transformer + LSTM", recurrent),
            Variant("BLSTM + LSTM", recurrent.with_encoder(block=("blstm", "ff"), positions="none"), 7.8),
            Variant("20 labels", usual, 11.3, **labels),
            Variant("3 labels", headed(left=3), 11.4, **labels),
            Variant("1 label", headed(left=1), 12.0, **labels),
            Variant("usual frames", in_subwords, 8.2, **frames),
            Variant("half as many frames", in_subwords.with_encoder(halve_before=(1,)), 8.3, **frames),
            Variant("RNN-T", usual, baseline="RNN-T"),
            Variant("RNA", headed(monotonic=True), baseline="RNN-T"),
            Variant("CTC", replace(usual.ctc_baseline(), search=Search("prefix", 4)), baseline="RNN-T"),
        ],
        [
            Claim("Transformers beat LSTMs.", "Transformer + Transformer", "BLSTM + LSTM"),
            Claim(
                "An LSTM is the better predictor (Yeh).", "Transformer + LSTM", "Transformer + Transformer"
            ),
            Claim("Three labels of context are as good as twenty.", "3 labels", "20 labels", alike=True),
            Claim("One label is too few.", "20 labels", "1 label"),
            Claim("Halving the frame rate costs nothing.", "half as many frames", "usual frames", alike=True),
        ],
        "Encoder + predictor; the labels that the predictor sees; the frame rate, in subwords; the loss.",
        "arXiv:2002.02562, Table 2, LibriSpeech test-other WER",
    )
