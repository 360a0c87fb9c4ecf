"""Training under torchrun."""

import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import asrlab

# Nothing random depends on the row, so two processes must take the steps that one takes. Batches of
# 5 s hold one to three utterances, and so split unevenly or leave a process none.
SCRIPT = """
import sys
from dataclasses import replace
import asrlab
from asrlab.corpora import Corpus
from asrlab.studies import QUICK_CONFORMER
from asrlab.training import Augmentation, Batching

sys.modules["asrlab.training.fit"].has_fast_bfloat16 = lambda device: False
said = asrlab.load_corpus("starter").train[:24]
impossible = replace(said[0], text="too many letters " * 30)
still = Augmentation(warp=0, gain_db=0, mask_bands=0, mask_frames=0)
preset = QUICK_CONFORMER.with_encoder(width=16, layers=2).with_recipe(
    optimiser="adamw", rate=1e-3, augmentation=still, batching=Batching(seconds=5)
)
for out in sys.argv[1:]:
    for steps in (20, 40):  # the second call resumes
        corpus, shard = Corpus("few", train=(*said, impossible)), out == "sharded"
        asrlab.train(preset, corpus, out, steps=steps, device="cpu", shard=shard)
"""


@pytest.mark.skipif(not torch.distributed.is_available(), reason="this torch has no distributed package")
def test_two_processes_train_as_one_does(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    for launcher, out in [([], ["one"]), (torchrun, ["two", "sharded"])]:
        command = [sys.executable, *launcher, "train.py", *out]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    one, *others = (asrlab.load(tmp_path / out, "cpu") for out in ("one", "two", "sharded"))
    clip = asrlab.load_corpus("starter").dev[0].audio
    for two in others:
        assert two.card["device"].startswith("2 × ") and two.card["skipped"] == one.card["skipped"] > 0
        assert_close(two.logits(clip), one.logits(clip), atol=2e-3, rtol=0)
    assert not (tmp_path / "two/features").exists()
