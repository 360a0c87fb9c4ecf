"""Token passing on a graph that is small enough to draw."""

import math
from collections import defaultdict
from itertools import count

import numpy as np
import traitlets

from asrlab.audio import Audio
from asrlab.corpora import normalise, split_words
from asrlab.graphs import (
    CtcUnits,
    Graph,
    Lexicon,
    NoPathError,
    TokenPassing,
    compose,
    lexicon_graph,
    optimise,
)
from asrlab.models import Recogniser
from asrlab.search import CtcPosteriors, Pruning, by_frame, collapse, greedy_ctc
from asrlab.search.hypothesis import Array
from asrlab.stages import Frames
from asrlab.views.figure import BLUE, ORANGE, RED
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import HIDDEN, Axis, Box, Control, Image, Mark, Panel, Points, Prose, Scene

_LETTERS = 7  # the view takes whole words, until it has this many letters
_MOST_FRAMES = 60
_MOST_LETTERS = 60  # in all the sentences
_HALF = 0.32  # of a state's box


class TokenStepper(Listening):
    """The clip's first words, decoded on TLG for a grammar of a few `sentences`, which "|" parts."""

    sentences = setting(traitlets.Unicode())
    beam = setting(traitlets.Int(8, min=1, max=1000))
    frame = setting(traitlets.Int(0, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, sentences: str = ""
    ) -> None:
        super().__init__(model, audio, None)
        self.new_clip()
        self.sentences = sentences or self.sentences
        self.start()

    def new_clip(self) -> None:
        """The grammar starts as the model's three best guesses."""
        logits = self.model.logits(self.model.with_tail(self.opening()[0].wave)).cpu()
        tokens, decode = greedy_ctc(logits), self.model.tokens.decode
        breaks = [one.start for one in tokens[_LETTERS:] if decode([one.label]).startswith(" ")]
        logits = logits[: min([*breaks, _MOST_FRAMES])]
        (found,) = by_frame([(1, CtcPosteriors())], Pruning(30, 30)).push(Frames.of_one(logits))
        guesses = dict.fromkeys(
            filter(None, (normalise(decode(one.tokens))[: _MOST_LETTERS // 3] for one in found))
        )
        self._scores = logits.log_softmax(-1).numpy()
        self.sentences, self.frame = " | ".join(list(guesses)[:3]), len(logits) * 2 // 3

    def scene(self) -> Scene:
        graph = self.remember("graph", self.sentences, self._compile)
        seconds = self.model.encoder.frame_ms / 1000
        search = TokenPassing(graph, Pruning(self.beam, math.inf)).push(self._scores)
        self.frame = min(self.frame, search.frames)
        so_far = TokenPassing(graph, search.pruning).push(self._scores[: self.frame]).best(finished=False)
        try:
            ending = f"At the end, the best whole sentence is “{self._text(search.best().columns)}”."
        except NoPathError as error:
            ending = f"At the end, {error}."
        places, marks = _layout(graph), list[Mark]()
        for n in range(search.frames + 1):  # while the audio plays, it chooses the frame
            marks += self._tokens(
                search, places, n, {"time": (max(0, n - 1) * seconds + 1e-9 * n, n * seconds + 1e-9)}
            )
        after = {"time": (search.frames * seconds + 1e-9, None)}
        marks += self._tokens(search, places, self.frame, after)
        x, y = places.T
        axes = Axis("", x.min() - 0.6, x.max() + 0.6, ()), Axis("", y.min() - 0.6, y.max() + 0.6, ())
        return [
            Control("text", "sentences", "Sentences"),
            self.slider("beam", "Beam", [1, 2, 3, 4, 6, 8, 12, 20], lambda n: f"{n} token{'s' * (n > 1)}"),
            self.slider("frame", "After", range(search.frames + 1), self.in_frames),
            Panel(
                "TLG", *axes, [*self._arcs(graph, places), *marks, *self._states(graph, places)], height=270
            ),
            Prose(
                f"{graph.states} states, each showing the class that enters it; – is the blank. Arcs run to "
                "the right, and self-loops are not drawn. The leading token has read "
                f"“{self._text(so_far.columns)}” at a cost of {so_far.acoustic:.1f} for the audio and "
                f"{abs(so_far.graph):.1f} for the graph. {ending}"
            ),
            self._sound(so_far.columns, seconds, search.frames),
        ]

    def _compile(self) -> Graph:
        sentences = list(
            dict.fromkeys(tuple(split_words(normalise(each))) for each in self.sentences.split("|"))
        )
        if not any(sentences) or len(self.sentences) > _MOST_LETTERS + 20:
            raise ValueError(f"write a few short sentences, parted by |, of {_MOST_LETTERS} letters in all")
        words = {
            word: n for n, word in enumerate(dict.fromkeys(word for each in sentences for word in each), 1)
        }
        nodes: dict[tuple[str, ...], int] = defaultdict(count().__next__)
        steps = {
            (nodes[each[:n]], nodes[each[: n + 1]], words[word])
            for each in sentences
            for n, word in enumerate(each)
        }
        choice = math.log(len(sentences))  # each is as likely as the next
        arcs = [(source, target, word, word, choice * (source == 0)) for source, target, word in steps]
        grammar = Graph.of(arcs, {nodes[each]: choice * (not each) for each in sentences})
        lexicon = lexicon_graph(Lexicon.for_ctc(self.model.tokens, words), words, back_off=len(words) + 1)
        return CtcUnits(len(self.model.tokens.symbols)).expand(optimise(compose(lexicon, grammar)))

    def _tokens(self, search: TokenPassing, places: Array, frames: int, when: dict) -> list[Mark]:
        tokens, marks = search.tokens(frames), list[Mark]()
        for rank, (state, source, cost) in enumerate(
            zip(tokens.states, tokens.sources, tokens.costs, strict=True)
        ):
            kept, fill = rank < tokens.kept, 0.2 + 0.8 * math.exp((tokens.costs[0] - cost) / 6)
            look = (
                {"colour": ORANGE, "legend": "a token; paler costs more"}
                if kept
                else {"colour": RED, "legend": "pruned"}
            )
            marks.append(Box(*_around(places[state]), fill=fill * kept, when=when, **look))  # type: ignore[arg-type]
            if kept and source != state:
                marks.append(
                    Points(*_between(places[[source]], places[[state]]), size=2.5, colour=ORANGE, when=when)
                )
        return marks

    def _arcs(self, graph: Graph, places: Array) -> list[Mark]:
        moves = graph.sources != graph.targets
        return [
            Points(
                *_between(places[graph.sources[moves]], places[graph.targets[moves]]), size=1, colour=HIDDEN
            ),
            *(
                Box(*_around(place, 0.42), colour=BLUE, legend="may end")
                for place in places[graph.finals < np.inf]
            ),
        ]

    def _states(self, graph: Graph, places: Array) -> list[Mark]:
        entering = np.zeros(graph.states, int)
        np.maximum.at(entering, graph.targets, graph.inputs)
        names = [self._class(label - 1) if label else "ε" for label in entering.tolist()]
        names[0] = names[0].replace("ε", "")
        return [
            Box(*_around(place), name, fill=0.3, colour=HIDDEN)
            for place, name in zip(places, names, strict=True)
        ]

    def _sound(self, columns: Array, seconds: float, frames: int) -> Panel:
        marks = [
            Box(
                (t * seconds, (t + 1) * seconds),
                (1.04, 1.4),
                self._class(label),
                0.5 if label else 0.15,
                colour=ORANGE,
            )
            for t, label in enumerate(columns.tolist())
        ]
        sound = Image(self.clip.sound, (0, self.clip.seconds), (0, 1))
        x = self.clip.along_x("time (s)", frames * seconds)
        return Panel("The leading token's path", x, Axis("", 0, 1.4, ()), [sound, *marks], height=130)

    def _class(self, label: int) -> str:
        return self.model.tokens.decode([label]).replace(" ", "␣") or "–"

    def _text(self, columns: Array) -> str:
        return self.model.tokens.decode(token.label for token in collapse(columns.tolist())).strip()


def _layout(graph: Graph) -> Array:
    """[states, 2]: each lies right of all that lead to it, and as near their height as there is room."""
    moves = graph.sources != graph.targets
    sources, targets, places = graph.sources[moves], graph.targets[moves], np.zeros((graph.states, 2))
    for _ in range(graph.states):
        np.maximum.at(places[:, 0], targets, places[sources, 0] + 1)
    for column in range(1, int(places[:, 0].max()) + 1):
        (states,) = np.nonzero(places[:, 0] == column)
        heights = np.array([places[sources[targets == state], 1].mean() for state in states])
        # Every other column is raised, so that an arc that skips a blank can be seen.
        places[states[heights.argsort()], 1] = (
            2 * np.arange(len(states)) - len(states) + 1 + 0.8 * (column % 2)
        )
    return places


def _around(place: Array, half: float = _HALF) -> tuple[tuple[float, float], tuple[float, float]]:
    x, y = place.tolist()
    return (x - half, x + half), (y - half, y + half)


def _between(sources: Array, targets: Array) -> tuple[list[float | None], list[float | None]]:
    """Lines from box to box."""
    pairs = list(zip(sources.tolist(), targets.tolist(), strict=True))
    x = [at for one, other in pairs for at in (one[0] + _HALF, other[0] - _HALF, None)]
    return x, [at for one, other in pairs for at in (one[1], other[1], None)]
