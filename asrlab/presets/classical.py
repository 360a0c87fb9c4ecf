"""Systems that are decoded on a graph, with an n-gram of their training transcripts. Each has one size."""

from dataclasses import replace

from asrlab.blocks import CEPSTRAL, EncoderConfig
from asrlab.models import Search
from asrlab.presets.ctc_models import SMALL_CTC
from asrlab.presets.values import HmmRecipe, LmRecipe, Preset, Recipe
from asrlab.training import Batching

# Neighbouring frames are far from independent, so Gaussians overstate their evidence many times over.
_ON_HCLG = Search("graph", 2000, margin=200, lm_weight=16, route="compiled")
ON_TLG = Search("graph", 1000, margin=16, lm_weight=0.7, route="compiled")

MONOPHONE = Preset(
    "monophone", CEPSTRAL, Recipe(noises=0.05), search=_ON_HCLG, hmm=HmmRecipe(gaussians=16), lm=LmRecipe()
)
TRIPHONE = replace(MONOPHONE, name="triphone", hmm=HmmRecipe(states=300, gaussians=8))

DNN_HMM = Preset(
    "dnn-hmm",
    EncoderConfig(
        96, 3, block=("conv", "ff"), expansion=2, positions="none", front_end="stack", stack=(3, 1)
    ),
    Recipe(steps=2000, rate=1e-2, batching=Batching(seconds=20), noises=0.05),
    search=replace(_ON_HCLG, margin=80, lm_weight=6),
    hmm=HmmRecipe(states=300, gaussians=4, network=True),
    lm=LmRecipe(),
)

CTC_CRF = Preset("ctc-crf", SMALL_CTC.encoder, Recipe(rate=1e-2, crf=4), search=ON_TLG, lm=LmRecipe())
