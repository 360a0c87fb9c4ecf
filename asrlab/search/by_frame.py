"""The search of CTC models and transducers: every hypothesis moves on by one frame at each step."""

from asrlab.search.ctc_step import CtcPosteriors, ctc_step
from asrlab.search.hypothesis import Hypothesis, Pruning, ranked
from asrlab.search.loop import Loop, by_row
from asrlab.search.scorer import FrameScorer, Opinions, Weighted
from asrlab.search.transducer_step import transducer_step


class ByFrame(Loop):
    """The first scorer is the acoustic model, which sums a hypothesis's paths. Others judge its tokens."""

    def __init__(self, scorers: Weighted, pruning: Pruning, start: Hypothesis | None = None) -> None:
        super().__init__(scorers, start)
        acoustic = self.scorers[0][1]
        if not isinstance(acoustic, FrameScorer):
            raise ValueError("a search by frame starts with a CTC or transducer scorer of a weight above 0")
        self.pruning, self.stride, self.frame = pruning, acoustic.stride, 0
        self.step = ctc_step if acoustic.topology == "ctc" else transducer_step
        self.look_ahead = max(scorer.look_ahead for _, scorer in self.scorers)

    def advance(self) -> None:
        wait = 0 if self.finished else self.stride - 1 + self.look_ahead
        while self.frame + wait < max(self.lengths):
            live = [one for beam in self.beams for one in beam if self.frame < self.lengths[one.row]]
            self.frame += self.stride
            for beam in self.step(live, self.scorers, self.frame - 1, self.pruning):
                self.keep(beam, self.frame - 1 + self.look_ahead)
        if self.finished and self.scorers[1:] and not self.goes_on:
            self._end_sentences()

    def _end_sentences(self) -> None:
        live = [one for beam in self.beams for one in beam]
        opinions = Opinions(self.scorers[1:], live)
        ended = [
            opinions.extend(index, 0, 0, total)
            for index, total in enumerate(opinions.totals(0)[:, 0].tolist())
        ]
        self.beams = [ranked(ended[part])[: self.pruning.beam] for _, part in by_row(ended)]


def by_frame(scorers: Weighted, pruning: Pruning, start: Hypothesis | None = None) -> Loop:
    """`ByFrame`, or for CTC alone or with an n-gram, a compiled kernel that gives the same results."""
    (weight, acoustic), *others = scorers
    if weight == 1 and isinstance(acoustic, CtcPosteriors) and pruning.beam and not start and len(others) < 2:
        from asrlab.search.ctc_kernel import CompiledCtc  # Numba takes a while to import
        from asrlab.search.word_scorer import WordScorer

        if all(isinstance(scorer, WordScorer) for _, scorer in others):
            return CompiledCtc(scorers, pruning)
    return ByFrame(scorers, pruning, start)
