"""Transcribed speech: utterances, the corpora that hold them, and their text as tokens."""

from asrlab.corpora.catalogue import CORPORA, data_folder
from asrlab.corpora.load import Source, load_corpus
from asrlab.corpora.manifest import write_manifest
from asrlab.corpora.records import Clip, Corpus, Utterance, Word
from asrlab.corpora.sounds import read_sounds
from asrlab.corpora.splitting import with_held_out_parts
from asrlab.corpora.subwords import Subwords
from asrlab.corpora.summary import Summary, summarise
from asrlab.corpora.text import join_words, normalise, split_words
from asrlab.corpora.tokens import Characters
from asrlab.corpora.unlabelled import load_unlabelled
from asrlab.corpora.word_times import timed_words

__all__ = [
    "CORPORA",
    "Characters",
    "Clip",
    "Corpus",
    "Source",
    "Subwords",
    "Summary",
    "Utterance",
    "Word",
    "data_folder",
    "join_words",
    "load_corpus",
    "load_unlabelled",
    "normalise",
    "read_sounds",
    "split_words",
    "summarise",
    "timed_words",
    "with_held_out_parts",
    "write_manifest",
]
