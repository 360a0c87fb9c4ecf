"""`english` with its trigram on the test-clean subset: each route, and two peers with KenLM.

    pip install kenlm
    pip install --no-deps pyctcdecode pygtrie flashlight-text
    python benchmarks/language_models.py

All decode the same model outputs with the same n-gram, one utterance at a time on one thread. Every
decoder's weight and bonus are chosen on dev-clean, and the times are for the search alone.
"""

import logging
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

import asrlab
from asrlab import Search
from asrlab.corpora import Utterance
from asrlab.models.offline import encode_all
from asrlab.models.searches import start_search
from asrlab.stages import Frames

Decode = Callable[[Tensor], str]
BEAM, MARGIN = 50, 10.0
WEIGHTS, BONUSES = (0.3, 0.45, 0.6, 0.8), (-2.0, -1.0, 0.0, 1.5, 3.0)
MODEL, LM = asrlab.load(device="cpu"), asrlab.load_lm("english")


def ours(search: Search) -> Decode:
    def decode(frames: Tensor) -> str:
        loop = start_search(MODEL, search)
        loop.wanted = 1
        return MODEL.tokens.decode(loop.push(Frames.of_one(frames))[0][0].tokens)

    return decode


def scores_of(frames: Tensor) -> Tensor:
    return MODEL.ctc(frames).log_softmax(-1)


def pyctcdecode(arpa: Path) -> Callable[[float, float], Decode]:
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(["", *MODEL.tokens.symbols], str(arpa), list(LM.spelled))

    def weighed(weight: float, bonus: float) -> Decode:
        decoder.reset_params(alpha=weight, beta=bonus)
        return lambda frames: decoder.decode(scores_of(frames).numpy(), BEAM)

    return weighed


def flashlight(arpa: Path) -> Callable[[float, float], Decode]:
    from flashlight.lib.text import decoder as peer
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words, (space,), classes = ["<unk>", *LM.spelled], MODEL.tokens.encode(" "), len(MODEL.tokens)
    lm, trie = KenLM(str(arpa), Dictionary(words)), peer.Trie(classes, space)
    for index, word in enumerate(words[1:], start=1):
        if set(word) <= set(MODEL.tokens.symbols):
            trie.insert(MODEL.tokens.encode(f"{word} "), index, lm.score(lm.start(False), index)[1])
    trie.smear(peer.SmearingMode.MAX)

    def weighed(weight: float, bonus: float) -> Decode:
        # Its language model scores are to base 10. Its words end in a space, so one more frame supplies that.
        weights = weight * math.log(10), bonus, -math.inf, 0
        options = peer.LexiconDecoderOptions(
            BEAM, classes, 2.5 * MARGIN, *weights, True, peer.CriterionType.CTC
        )
        decoder = peer.LexiconDecoder(options, trie, lm, space, 0, 0, [], False)
        closing = torch.where(torch.arange(classes) == space, 0.0, -30.0)[None]

        def decode(frames: Tensor) -> str:
            scores = torch.cat([scores_of(frames), closing])
            best = decoder.decode(scores.data_ptr(), *scores.shape)[0]
            return " ".join(words[word] for word in best.words if word >= 0)

        return decode

    return weighed


class Part:
    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self.texts = [one.text for one in utterances]
        self.clips = encode_all(MODEL, [MODEL.with_tail(one.load()) for one in utterances], asrlab.Context())
        self.seconds = sum(map(len, self.clips)) * MODEL.encoder.frame_ms / 1000

    def wer(self, decode: Decode) -> float:
        return float(asrlab.error_rate(self.texts, [decode(clip) for clip in self.clips]))

    def report(self, name: str, decode: Decode) -> None:
        began = time.perf_counter()
        decode(self.clips[0])
        ready = time.perf_counter()
        wer, took = self.wer(decode), time.perf_counter() - ready
        print(f"{name}: WER {wer:.2%}, {took:.2f} s, {self.seconds / took:,.0f}× real time;", end=" ")
        print(f"the first call took {ready - began:.1f} s", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    corpus, default = asrlab.load_corpus("libri-11h"), MODEL.config.search
    dev, test, graph = Part(corpus.dev[::3]), Part(corpus.test), default.by("graph")
    test.report("no language model", ours(default.with_lm(None)))
    test.report("fusion, as shipped for any kind of speech", ours(default))
    tuned = asrlab.tune(MODEL, corpus.dev[::3])
    for beam in (16, BEAM, 200):
        name = f"fusion, beam {beam}, weight and bonus {tuned.lm_weight, tuned.bonus}"
        test.report(name, ours(replace(tuned, beam=beam)))
    with tempfile.TemporaryDirectory() as folder:
        asrlab.save_lm(LM, arpa := Path(folder) / "english.arpa")
        others = {
            "rescoring": lambda w, b: ours(replace(default, route="rescore", lm_weight=w, bonus=b / 4)),
            "TL and G apart": lambda w, b: ours(replace(graph, lm_weight=w, bonus=b)),
            "TLG": lambda w, b: ours(replace(graph, route="compiled", lm_weight=w, bonus=b)),
            "flashlight-text": flashlight(arpa),
            "pyctcdecode": pyctcdecode(arpa),
        }
    for name, weighed in others.items():
        began = time.perf_counter()
        weighed(1.0, 0.0)(dev.clips[0])
        print(f"{name}: ready in {time.perf_counter() - began:.1f} s")
        best = min(product(WEIGHTS, BONUSES), key=lambda pair: dev.wer(weighed(*pair)))
        test.report(f"{name}, weight and bonus {best}", weighed(*best))
