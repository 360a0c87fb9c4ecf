"""The beam searches beside their peers, on one thread, from the same model outputs and at the same beam.

    pip install --no-deps pyctcdecode pygtrie flashlight-text
    python benchmarks/search.py

Each side decodes one utterance at a time. The times are for the search alone.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from timing import race
from torch import Tensor
from torchaudio.models import RNNTBeamSearch

import asrlab
from asrlab.corpora import Utterance
from asrlab.models import Recogniser
from asrlab.models.offline import encode_all, search_all
from asrlab.models.searches import start_search
from asrlab.search import CtcPosteriors, Pruning, by_frame
from asrlab.stages import Frames

MARGIN = 10.0  # asrlab's default, and pyctcdecode's
Decode = Callable[[Tensor], str]


def compare(title: str, ways: Mapping[str, Callable[[], list[str]]], said: Sequence[Utterance]) -> None:
    heard: dict[str, list[str]] = {}
    keeping = {name: lambda name=name: heard.update({name: ways[name]()}) for name in ways}
    # The long set comes second, when all is warm, and once is enough.
    times = race(keeping, rounds=3, warm_up=1) if len(said) < 200 else race(keeping, rounds=1, warm_up=0)
    for name, ms in times.items():
        wer = asrlab.error_rate([one.text for one in said], heard[name])
        print(f"{title}, {name}: {ms:,.0f} ms ({ms / times['asrlab']:.1f}×), WER {wer:.2%}", flush=True)


def each(decode: Decode, clips: Sequence[Tensor]) -> Callable[[], list[str]]:
    return lambda: [decode(clip) for clip in clips]


def ctc_decoders(model: Recogniser, beam: int) -> dict[str, Decode]:
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    from flashlight.lib.text import decoder as flashlight
    from pyctcdecode import build_ctcdecoder

    tokens, python = model.tokens, build_ctcdecoder(["", *model.tokens.symbols])
    options = flashlight.LexiconFreeDecoderOptions(
        beam, len(tokens), MARGIN, 0, 0, True, flashlight.CriterionType.CTC
    )
    compiled = flashlight.LexiconFreeDecoder(options, flashlight.ZeroLM(), tokens.encode(" ")[0], 0, [])

    def ours(scores: Tensor) -> str:
        return tokens.decode(
            by_frame([(1, CtcPosteriors())], Pruning(beam, MARGIN)).push(Frames.of_one(scores))[0][0].tokens
        )

    def theirs(scores: Tensor) -> str:
        path = compiled.decode(scores.data_ptr(), *scores.shape)[0].tokens
        return tokens.decode(token.label for token in asrlab.search.collapse(path))

    return {
        "asrlab": ours,
        "flashlight-text": theirs,
        "pyctcdecode": lambda scores: python.decode(scores.numpy(), beam),
    }


class ForTorchaudio(torch.nn.Module):
    """The same predictor and joiner, with the blank moved last, where `RNNTBeamSearch` expects it."""

    def __init__(self, model: Recogniser) -> None:
        super().__init__()
        self.transducer = deepcopy(model.transducer)
        for weight in (self.transducer.predictor.embedding.weight, *self.transducer.output.parameters()):
            weight.data = weight.data.roll(-1, 0)

    def transcribe(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.transducer.project(frames), lengths

    def predict(self, labels: Tensor, lengths: Tensor, state: Any) -> tuple[Tensor, Tensor, Any]:
        output, after = self.transducer.predictor(labels, state and (state[0][0][None], state[0][1][None]))
        return output, lengths, [[after[0][0], after[1][0]]]

    def join(self, frames: Tensor, lengths: Tensor, predicted: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
        return self.transducer.join(frames[:, :, None], predicted[:, None]), lengths, counts


def transducer_ways(
    model: Recogniser, clips: Sequence[Tensor], beam: int
) -> dict[str, Callable[[], list[str]]]:
    search, decode = replace(model.config.search, beam=beam), model.tokens.decode
    peer = partial(RNNTBeamSearch(ForTorchaudio(model), len(model.tokens) - 1), beam_width=beam)
    return {
        "asrlab": each(
            lambda clip: decode(start_search(model, search).push(Frames.of_one(clip))[0][0].tokens), clips
        ),
        "asrlab in batches": lambda: [decode(found[0].tokens) for found in search_all(model, clips, search)],
        "torchaudio": each(
            lambda clip: decode(n + 1 for n in peer(clip, torch.tensor(len(clip)))[0][0][1:]), clips
        ),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    english, an4 = asrlab.load(device="cpu"), asrlab.load_corpus("an4").test
    for name, said in [("an4", an4), ("test-clean", asrlab.load_corpus("libri-11h").test)]:
        scores = [
            english.logits(english.with_tail(asrlab.load_audio(one.audio))).log_softmax(-1) for one in said
        ]
        for beam in (4, 16, 100):
            ways = {peer: each(decode, scores) for peer, decode in ctc_decoders(english, beam).items()}
            compare(f"CTC, {name}, beam {beam}", ways, said)

    model = asrlab.load("conformer-transducer", "cpu")
    clips = encode_all(model, [asrlab.load_audio(one.audio) for one in an4], model.config.context)
    for beam in (4, 10):
        compare(f"transducer, an4, beam {beam}", transducer_ways(model, clips, beam), an4)
