from concurrent.futures import ThreadPoolExecutor

import pytest

from asrlab.corpora import Corpus
from asrlab.studies import Claim, Study, Variant, run_studies


@pytest.fixture(scope="session")
def small(starter):
    return Corpus("small", train=starter.train[:12], dev=starter.dev[:3], test=starter.test[:5])


@pytest.fixture(scope="session")
def tiny_study(tiny_preset):
    base = tiny_preset.with_recipe(steps=4)
    variants = [Variant("base", base, 5.0), Variant("deep", base.with_encoder(layers=2), 4.0)]
    return Study("depth", variants, [Claim("Depth helps.", "deep", "base")], control=False)


@pytest.fixture
def run(small, tmp_path):
    """In this process, which is quick."""

    def run(study, corpus=small, seeds=1, out=tmp_path, threads=1, **extras):
        with ThreadPoolExecutor(threads) as executor:
            return run_studies([study], corpus, out, seeds, executor, "cpu", **extras)[0]

    return run
