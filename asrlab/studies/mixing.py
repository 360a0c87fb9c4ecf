"""A study's data where it is about speakers who overlap, or sentences that change language."""

from dataclasses import replace
from pathlib import Path

from asrlab.corpora import Corpus, with_held_out_parts
from asrlab.corpora.overlapping import overlapped
from asrlab.corpora.splicing import commonest_languages, spliced
from asrlab.studies.data import Data, prepare, short_hash

_MOST_SPLICED = 200  # in each part: such speech is scarce in life too


def with_overlap(corpus: Corpus, folder: Path) -> Data:
    """Training makes its own mixtures, so only the other parts change."""
    data = prepare(corpus, 0, folder)
    key = short_hash([data.key, "overlapped"])
    dev, test = (tuple(overlapped(data.corpus.parts[part], folder / key / part)) for part in ("dev", "test"))
    return Data(replace(data.corpus, dev=dev, test=test), key)


def with_switches(corpus: Corpus, folder: Path) -> Data:
    """Every part holds sentences in both of the two commonest languages: the corpus's own, or spliced."""
    corpus = with_held_out_parts(corpus)
    languages = commonest_languages(corpus.train)
    mixed = {"+".join(languages), "+".join(languages[::-1])}
    kept = {
        name: [one for one in part if one.language in {*languages, *mixed}]
        for name, part in corpus.parts.items()
    }
    has_own = all(any(one.language in mixed for one in part) for part in kept.values())
    data = prepare(corpus.with_parts(kept), 0, folder, timed=not has_own)
    key = short_hash([data.key, "switching"])
    parts = {
        name: [one for one in part if one.language in mixed]
        if has_own
        else spliced(part, languages, folder / key / name, _MOST_SPLICED)
        for name, part in data.corpus.parts.items()
    }
    first, second = (tuple(one for one in data.corpus.train if one.language == code) for code in languages)
    return Data(data.corpus.with_parts(parts), key, unmixed=(first, second))
