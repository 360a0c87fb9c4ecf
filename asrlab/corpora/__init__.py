"""Transcribed speech: utterances, the corpora that hold them, and their text as tokens."""

from asrlab.corpora.catalogue import CORPORA, data_folder
from asrlab.corpora.joining import join_speakers
from asrlab.corpora.load import load_corpus
from asrlab.corpora.records import Corpus, Utterance, Word
from asrlab.corpora.splitting import with_held_out_parts
from asrlab.corpora.subwords import Subwords
from asrlab.corpora.summary import Summary, summarise
from asrlab.corpora.text import normalise
from asrlab.corpora.tokens import Characters

__all__ = [
    "CORPORA",
    "Characters",
    "Corpus",
    "Subwords",
    "Summary",
    "Utterance",
    "Word",
    "data_folder",
    "join_speakers",
    "load_corpus",
    "normalise",
    "summarise",
    "with_held_out_parts",
]
