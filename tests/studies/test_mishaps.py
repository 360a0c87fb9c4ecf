"""Studies that are killed, run out of disk, share a folder or lose a worker."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from itertools import count

import psutil
import pytest
import torch

import asrlab
from asrlab.studies import run_studies
from asrlab.workers import Workers

SCRIPT = """
import sys
import asrlab
from asrlab.corpora import Corpus
from asrlab.studies import QUICK_CONFORMER, Study, Variant, run_studies
from asrlab.training import Batching

starter = asrlab.load_corpus("starter")
corpus = Corpus("small", train=starter.train[:12], dev=starter.dev[:3], test=starter.test[:5])
base = QUICK_CONFORMER.with_encoder(width=16, layers=1).with_recipe(steps=60, batching=Batching(seconds=6))
run_studies([Study("tiny", [Variant("base", base)], control=False)], corpus, sys.argv[1], 4, 1, "cpu")
"""


def start(out):
    script = out.parent / "study.py"  # with no `__main__` guard
    script.write_text(SCRIPT)
    return subprocess.Popen([sys.executable, script, out], env=os.environ | {"OMP_NUM_THREADS": "1"})


def weights(out):
    """Each finished run's weights file, whose name is a hash of them."""
    done = [file.parent for file in out.glob("runs/*/result-*.json")]
    return {file.relative_to(out) for folder in done for file in folder.glob("weights-*")}


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_and_then_resumed_by_two_at_once_it_equals_an_unbroken_study(tmp_path):
    unbroken, victim, out = start(tmp_path / "unbroken"), start(tmp_path / "out"), tmp_path / "out"
    wait_until(lambda: len(list(out.glob("runs/*/step"))) > 1)
    children = psutil.Process(victim.pid).children()
    victim.send_signal(signal.SIGKILL)
    victim.wait()
    wait_until(lambda: not any(one.is_running() and one.status() != "zombie" for one in children))
    finished = {file: file.stat().st_mtime_ns for file in out.glob("runs/*/result-*.json")}
    assert 1 <= len(finished) < 4 and unbroken.wait() == 0

    assert [one.wait() for one in [start(out), start(out)]] == [0, 0]
    assert weights(out) == weights(tmp_path / "unbroken") and len(weights(out)) == 4
    assert all(file.stat().st_mtime_ns == then for file, then in finished.items())
    columns = ["seed", "wer", "cer", "status"]
    ours, theirs = (asrlab.studies.read_results(folder).table for folder in (out, tmp_path / "unbroken"))
    assert ours[columns].equals(theirs[columns])


def test_a_disk_that_fills_at_any_write_loses_and_damages_nothing(run, tiny_study, tmp_path, monkeypatch):
    run(tiny_study, out=tmp_path / "roomy")
    sync = os.fsync
    for room in count(0, 2):
        out, writes = tmp_path / str(room), count()

        def filling(file, writes=writes, room=room):
            if next(writes) >= room:
                os.ftruncate(file, 10)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", filling)
        try:
            if "failed" not in set(run(tiny_study, out=out).table.status):
                break
        except OSError as error:
            assert "no space left" in str(error)
        monkeypatch.setattr(os, "fsync", sync)
        for config in out.glob("runs/*/config.json"):
            asrlab.load(config.parent, "cpu")
        kept = weights(out)
        run(tiny_study, out=out)
        assert kept <= weights(out) == weights(tmp_path / "roomy")
    assert room > 10


def test_a_worker_that_dies_fails_its_own_job_only():
    with Workers(1, torch.device("cpu")) as workers:
        assert isinstance(workers.submit(os._exit, 1).exception(), BrokenExecutor)
        assert workers.submit(abs, -2).result() == 2


def test_a_dask_cluster_finishes_though_a_worker_is_killed(tiny_study, small, tmp_path):
    distributed = pytest.importorskip("distributed")
    from concurrent.futures import ThreadPoolExecutor

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))

        def kill_in_mid_run():
            wait_until(lambda: any(file.path.endswith(".lock") for file in victim.open_files()))
            victim.kill()

        with ThreadPoolExecutor() as aside:
            killing = aside.submit(kill_in_mid_run)
            (results,) = run_studies(
                [tiny_study.with_steps(40)], small, tmp_path, 2, client.get_executor(), "cpu"
            )
            killing.result()
    assert len(results.table) == len(weights(tmp_path)) == 4 and "failed" not in set(results.table.status)
