"""N-grams, HMMs and weighted finite-state transducers. They take arrays of scores, and know no model."""

from asrlab.graphs.algebra import compose, determinise, minimise, optimise, shortest_path, without_epsilons
from asrlab.graphs.arpa import read_arpa, write_arpa
from asrlab.graphs.crf import CtcCrf, graph_total, label_model
from asrlab.graphs.decoder import NoPathError, TokenPassing
from asrlab.graphs.forward_backward import forward_backward
from asrlab.graphs.graph import Graph
from asrlab.graphs.kneser_ney import kneser_ney
from asrlab.graphs.lattices import Lattice, Path
from asrlab.graphs.lexicon import Lexicon
from asrlab.graphs.networks import CtcUnits, HmmUnits, Network, build_network
from asrlab.graphs.ngram import NGram
from asrlab.graphs.parts import context_graph, ctc_topology, grammar, hmm_graph, lexicon_graph

__all__ = [
    "CtcCrf",
    "CtcUnits",
    "Graph",
    "HmmUnits",
    "Lattice",
    "Lexicon",
    "NGram",
    "Network",
    "NoPathError",
    "Path",
    "TokenPassing",
    "build_network",
    "compose",
    "context_graph",
    "ctc_topology",
    "determinise",
    "forward_backward",
    "grammar",
    "graph_total",
    "hmm_graph",
    "kneser_ney",
    "label_model",
    "lexicon_graph",
    "minimise",
    "optimise",
    "read_arpa",
    "shortest_path",
    "without_epsilons",
    "write_arpa",
]
