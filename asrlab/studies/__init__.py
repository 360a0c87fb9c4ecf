"""Ablations as lists of variants, the runner that trains them, and their results as tables."""

from asrlab.studies.bases import QUICK_CONFORMER, QUICK_TRANSFORMER
from asrlab.studies.catalogue import STUDIES, study
from asrlab.studies.lineage import Earlier, Lineage
from asrlab.studies.meetings import MEETING, run_meetings
from asrlab.studies.results import Results, read_results
from asrlab.studies.runner import run_studies
from asrlab.studies.values import CONTROL, Claim, Study, Variant

__all__ = [
    "CONTROL",
    "MEETING",
    "QUICK_CONFORMER",
    "QUICK_TRANSFORMER",
    "STUDIES",
    "Claim",
    "Earlier",
    "Lineage",
    "Results",
    "Study",
    "Variant",
    "read_results",
    "run_meetings",
    "run_studies",
    "study",
]
