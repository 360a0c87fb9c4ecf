"""What each subcommand does. Each imports what it needs, so `--help` is instant."""

from asrlab.commands.experiments import ablate, corpus, lm, train
from asrlab.commands.listening import align, capacity, label, meeting, transcribe
from asrlab.commands.options import complain
from asrlab.commands.scoring import evaluate
from asrlab.commands.teaching import export, lab, names

__all__ = [
    "ablate",
    "align",
    "capacity",
    "complain",
    "corpus",
    "evaluate",
    "export",
    "lab",
    "label",
    "lm",
    "meeting",
    "names",
    "train",
    "transcribe",
]
