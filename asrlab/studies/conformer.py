"""The Conformer paper's Tables 3 to 7 (Gulati 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from asrlab.presets import conformer_tables, preset
from asrlab.studies.bases import LONG, LONG_BATCHES, QUICK_CONFORMER
from asrlab.studies.values import Claim, Study, Variant


def _table(number: int, size: str, paper: Sequence[float], first: str = "Conformer") -> dict[str, Any]:
    base = QUICK_CONFORMER.with_recipe(batching=LONG_BATCHES) if number == 7 else QUICK_CONFORMER
    if size == "paper":
        base = replace(preset("conformer-transducer", size), encoder=conformer_tables()[3]["Conformer"])
    rows = zip(conformer_tables(base.encoder)[number].items(), paper, strict=True)
    variants = [Variant(name, replace(base, encoder=encoder), rate) for (name, encoder), rate in rows]
    return {
        "variants": [replace(one, baseline=first) for one in variants],
        "source": f"arXiv:2005.08100, Table {number}, LibriSpeech dev-other WER",
    }


def parts(size: str) -> Study:
    return Study(
        "conformer-parts",
        about="From a Conformer to a Transformer. Each row keeps the changes above it, at equal size.",
        claims=[
            Claim("The convolution module helps.", "ReLU", "no convolution"),
            Claim("Two half-step FFNs beat a single one.", "no convolution", "single FFN"),
            Claim("Relative positions beat absolute ones.", "single FFN", "absolute positions"),
            Claim("Swish and ReLU end alike.", "ReLU", "Conformer", alike=True),
            Claim("The Conformer beats a Transformer of its size.", "Conformer", "absolute positions"),
        ],
        **_table(3, size, [4.4, 4.4, 4.8, 5.1, 5.8]),
    )


def combos(size: str) -> Study:
    return Study(
        "conformer-combos",
        about="Ways to combine convolution and attention in a block.",
        claims=[
            Claim(
                "Depthwise convolution beats the lightweight kind.", "Conformer", "lightweight convolution"
            ),
            Claim("Convolution is better after attention than before.", "Conformer", "convolution first"),
            Claim("In series is better than side by side.", "Conformer", "parallel branches"),
        ],
        **_table(4, size, [4.4, 4.8, 4.5, 4.9]),
    )


def macaron(size: str) -> Study:
    return Study(
        "conformer-macaron",
        about="The pair of half-step feed-forward modules, with the convolution kept.",
        claims=[
            Claim("The pair beats a single FFN.", "Conformer", "single FFN"),
            Claim("Half steps beat full ones.", "Conformer", "full-step residuals"),
        ],
        **_table(5, size, [4.4, 4.5, 4.5]),
    )


def heads(size: str) -> Study:
    return Study(
        "conformer-heads",
        about="The number of attention heads, at a fixed width.",
        claims=[
            Claim("16 heads beat 4.", "16 heads", "4 heads"),
            Claim("16 heads beat 32.", "16 heads", "32 heads"),
        ],
        **_table(6, size, [4.6, 4.4, 4.3, 4.4], "4 heads"),
    )


def kernels(size: str) -> Study:
    return Study(
        "conformer-kernels",
        about="The depthwise kernel's length, in 40 ms frames.",
        claims=[
            Claim("A kernel of 32 beats one of 3.", "kernel 32", "kernel 3"),
            Claim("A kernel of 65 is too long.", "kernel 32", "kernel 65"),
        ],
        seconds=LONG,
        **_table(7, size, [4.41, 4.30, 4.31, 4.30, 4.47], "kernel 3"),
    )
