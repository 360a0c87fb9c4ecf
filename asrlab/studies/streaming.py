"""What an encoder may hear: windows, chunks and suppression. All three share their baselines."""

from asrlab.masks import Context
from asrlab.presets import Preset, preset
from asrlab.studies.bases import LONG, LONG_BATCHES, QUICK_TRANSFORMER
from asrlab.studies.values import Claim, Study, Variant


def _base(size: str, paper: str) -> Preset:
    if size == "classroom":
        return QUICK_TRANSFORMER.with_recipe(batching=LONG_BATCHES)
    return preset(paper, size).with_encoder(suppression=None).under(Context())


def windows(size: str) -> Study:
    base = _base(size, "transformer-transducer")

    def window(left: int | None, right: int, paper: float | None) -> Variant:
        past, model = f"left {'all' if left is None else left}", base.under(Context(1, left, right))
        return Variant(f"{past}, right {right}", model, paper, series=past, paper_look_ahead=18 * 30 * right)

    return Study(
        "windows",
        [
            Variant("full attention", base, 5.6, series="left all"),
            *(window(None, right, paper) for right, paper in [(10, 6.6), (2, 7.7), (0, None)]),
            *(window(*row) for row in [(10, 2, 10.0), (10, 0, 11.3), (2, 0, 14.5)]),
        ],
        [
            Claim("Streaming with no look-ahead costs accuracy.", "full attention", "left 10, right 0"),
            Claim("Two frames of look-ahead win some back.", "left 10, right 2", "left 10, right 0"),
            Claim("More look-ahead wins more.", "left all, right 10", "left all, right 2"),
            Claim("A left context of 10 beats one of 2.", "left 10, right 0", "left 2, right 0"),
            Claim("The whole past beats a left context of 10.", "left all, right 2", "left 10, right 2"),
        ],
        "The frames that each layer sees to the left and to the right.",
        "arXiv:2002.02562, Tables 3, 4 and 6, LibriSpeech test-other WER",
        seconds=LONG,
    )


def chunk_sae(size: str) -> Study:
    base = _base(size, "chunk-sae")

    def chunks(history: int, centre: int, future: int, paper: float, reuse: bool = True) -> Variant:
        left, chunk, peek = history // 40, centre // 40, future // 40
        context = Context(chunk, left, peek=peek, history="detach" if reuse else "recompute")
        name = f"{history}/{centre}/{future}" + ("" if reuse else ", no reuse")
        series = f"history {history}" if reuse and history <= 640 else ""
        return Variant(name, base.under(context), paper, series=series, paper_look_ahead=future + centre / 2)

    reused, recomputed = "640/640/640", "640/640/640, no reuse"
    return Study(
        "chunk-sae",
        [
            Variant("offline", base, 23.47, series="offline"),
            chunks(0, 640, 0, 28.53),
            chunks(640, 640, 0, 28.41),
            chunks(0, 640, 640, 24.10),
            chunks(640, 640, 640, 23.65),
            chunks(640, 640, 640, 23.74, reuse=False),
            chunks(960, 640, 320, 23.66),
            chunks(1280, 320, 320, 24.21),
        ],
        [
            Claim("Future frames help an isolated chunk.", "0/640/640", "0/640/0"),
            Claim("They help more than as much history does.", "0/640/640", "640/640/0"),
            Claim("History helps too.", reused, "0/640/640"),
            Claim("A shorter centre costs accuracy.", "960/640/320", "1280/320/320"),
            Claim("With both, chunks come close to offline.", reused, "offline", alike=True),
            Claim("State reuse costs no accuracy.", reused, recomputed, alike=True),
            Claim("State reuse is faster (1.5× there).", reused, recomputed, measure="encoder_rtf"),
        ],
        "A chunk's history / centre / future in ms, with state reuse unless it says otherwise.",
        "arXiv:2001.08290, Tables 1 and 2, HKUST test CER",
        metric="cer",
        seconds=LONG,
    )


def was(size: str) -> Study:
    offline, source = _base(size, "was"), "arXiv:2005.09137, Table {}, LibriSpeech test-other WER"
    streaming = offline.under(Context(16, 16, peek=8, history="detach"))

    def sweep(name: str, base: Preset, paper: list[float | None], table: int) -> list[Variant]:
        names = {gamma: name if gamma is None else f"{name}, γ = {gamma:g}" for gamma in (None, 0, 0.5, 1)}
        return [
            Variant(row, base.with_encoder(suppression=gamma), rate, source.format(table), baseline=name)
            for (gamma, row), rate in zip(names.items(), paper, strict=True)
        ]

    usual, layers = "offline, γ = 0.5", ("suppressed_last", "suppressed_first")
    return Study(
        "was",
        sweep("offline", offline, [7.14, 7.13, 6.73, 6.92], 2)
        + sweep("streaming", streaming, [7.08, None, 6.71, None], 1),
        [
            Claim("Suppression helps offline.", usual, "offline"),
            Claim("Suppression helps a streaming model.", "streaming, γ = 0.5", "streaming"),
            Claim("γ = 0.5 beats the harsher 0.", usual, "offline, γ = 0"),
            Claim("γ = 0.5 beats the milder 1.", usual, "offline, γ = 1"),
            Claim(
                "The last layer loses less than the first (a tenth of 36% there).",
                usual,
                usual,
                measure=layers,
            ),
        ],
        "Weak-attention suppression, in training and in use. A smaller γ removes more.",
        seconds=LONG,
    )
