"""From HMMs to end-to-end systems, and the ways to use a language model."""

from dataclasses import replace

from asrlab.models import DecoderConfig, Search, TransducerConfig
from asrlab.presets import LmRecipe, Preset, preset
from asrlab.presets.classical import CTC_CRF, DNN_HMM, MONOPHONE, ON_TLG, TRIPHONE
from asrlab.studies.bases import QUICK, QUICK_CONFORMER
from asrlab.studies.values import Claim, Study, Variant

_KALDI = "Kaldi's TIMIT recipe, core-test phone error"
_EESEN = "arXiv:1507.08240 and arXiv:1911.08747, WSJ eval92 WER"


def _base(size: str) -> Preset:
    return QUICK_CONFORMER if size == "classroom" else preset("conformer-ctc", size)


def hmm_to_e2e(size: str) -> Study:
    base, large = replace(_base(size), lm=LmRecipe()), size == "paper"
    beside = base.with_recipe(ctc=0.3, label_dropout=0.15)

    def hmm(system: Preset) -> Preset:
        assert system.hmm is not None
        system = replace(system, recipe=replace(base.recipe, noises=system.recipe.noises))
        if large and system.hmm and system.hmm.states:
            system = replace(system, hmm=replace(system.hmm, states=3421))
        wide = {"width": 512, "layers": 6} if large else {"dropout": 0.0}
        return system.with_encoder(**wide) if system.encoder.block else system

    def beside_tlg(name: str, model: Preset, paper: float | None = None) -> Variant:
        return Variant(name, model, paper, _EESEN, baseline="CTC")

    ctc = replace(base, search=ON_TLG)
    transducer = TransducerConfig(joiner=48) if not large else preset("conformer-transducer", size).transducer
    return Study(
        "hmm-to-e2e",
        [
            Variant("hybrid DNN-HMM", hmm(DNN_HMM), 18.5),
            Variant("triphone GMM", hmm(TRIPHONE), 25.6),
            Variant("monophone GMM", hmm(MONOPHONE), 32.7),
            beside_tlg("CTC", ctc, 7.28),
            beside_tlg("CTC-CRF", ctc.with_recipe(crf=CTC_CRF.recipe.crf), 3.2),
            beside_tlg(
                "attention",
                replace(
                    beside,
                    decoder=DecoderConfig(6 if large else 1),
                    search=Search("joint", 4, ctc=0.3, lm_weight=0.3),
                ),
            ),
            beside_tlg(
                "transducer",
                replace(beside, transducer=transducer, search=Search("transducer", 4, 6, lm_weight=0.3)),
            ),
        ],
        [
            Claim("Triphones beat monophones.", "triphone GMM", "monophone GMM"),
            Claim("A network beats Gaussians on the same states.", "hybrid DNN-HMM", "triphone GMM"),
            Claim("CTC on a graph comes close to the hybrid.", "CTC", "hybrid DNN-HMM", alike=True),
            Claim("CTC-CRF beats CTC.", "CTC-CRF", "CTC"),
        ],
        "All share one trigram of the training transcripts. Only the HMMs use a dictionary.",
        _KALDI,
    )


def language_models(size: str) -> Study:
    base = replace(_base(size), search=Search("prefix", 16))
    neural = (
        {"width": 64, "steps": QUICK.steps // 5} if size == "classroom" else {"width": 512, "steps": 50_000}
    )

    def using(kind: str = "ngram", search: Search = base.search, **changes: str) -> Preset:
        recipe = LmRecipe() if kind == "ngram" else LmRecipe(kind, dropout=0.1, **neural)  # type: ignore[arg-type]
        return replace(base, lm=recipe, search=replace(search, **changes))  # type: ignore[arg-type]

    return Study(
        "language-models",
        [
            Variant("none", base, 10.3),
            Variant("trigram, fused", using(), 7.6),
            Variant("trigram, rescoring", using(route="rescore")),
            Variant("trigram, in TLG", using(search=ON_TLG)),
            Variant("trigram, TL and G apart", using(search=ON_TLG, route="fusion")),
            Variant("LSTM, fused", using("lstm"), 6.9),
            Variant("LSTM, rescoring", using("lstm", route="rescore")),
            Variant("Transformer, fused", using("transformer")),
            Variant("Transformer, rescoring", using("transformer", route="rescore")),
        ],
        [
            Claim("A fused trigram helps.", "trigram, fused", "none"),
            Claim("So does a fused neural model.", "LSTM, fused", "none"),
            Claim("The neural model helps more.", "LSTM, fused", "trigram, fused"),
            Claim("Fusion gains more than rescoring.", "trigram, fused", "trigram, rescoring"),
            Claim("A trigram compiled into the graph helps.", "trigram, in TLG", "none"),
            Claim("An n-gram is the quicker to fuse.", "trigram, fused", "LSTM, fused", measure="rtf"),
        ],
        "One CTC model, with language models of its training transcripts, each weighed on the dev part.",
        "arXiv:1712.01996, WSJ test WER",
    )
