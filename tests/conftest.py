import subprocess
import sys
import wave
from dataclasses import replace

import pytest
import torch

import asrlab
from asrlab.blocks import EncoderConfig
from asrlab.corpora import Corpus
from asrlab.presets import preset
from asrlab.training import Batching


def pytest_addoption(parser):
    parser.addoption("--full-course", action="store_true", help="run the notebooks at their full size")


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that two processes end together."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def english():
    return asrlab.load(device="cpu")


@pytest.fixture(scope="session")
def starter():
    return asrlab.load_corpus("starter")


@pytest.fixture(scope="session")
def few(starter):
    return Corpus("few", train=starter.train[:12])


@pytest.fixture(scope="session")
def tiny_preset():
    full = preset("conformer-ctc")
    batching = Batching(seconds=8, contexts=(asrlab.Context(), asrlab.Context(4, 8, peek=2)))
    encoder = EncoderConfig(width=32, layers=1, heads=2, channels=8, conv_norm="batch")
    return replace(full, encoder=encoder, recipe=replace(full.recipe, steps=60, batching=batching))


@pytest.fixture
def write_wav(tmp_path):
    def write(name, samples, rate=16_000):
        """`samples` is [N] or [N, channels]."""
        with wave.open(str(tmp_path / name), "wb") as file:
            file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
            file.writeframes((samples * 32767).round().to(torch.int16).numpy().tobytes())
        return tmp_path / name

    return write


@pytest.fixture
def run_python(tmp_path):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path
        )

    return run
