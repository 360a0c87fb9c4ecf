"""Everything before recognition, for four devices in a simulated room. Peak memory needs Linux.

    python benchmarks/meeting.py

The timed meetings are made from dev-clean, and each is heard from its files in a process of its own. Clocks
are checked in the ten test rooms of the study `meeting`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import asrlab
from asrlab.audio import write_wav
from asrlab.meeting import Pipeline, diarise, enhance, simulate
from asrlab.meeting.pipeline import open_microphones


def hear(files: list[str]) -> None:
    began = time.perf_counter()
    microphones, _ = open_microphones(files, Pipeline())
    turns = diarise(microphones)
    for turn in turns:
        enhance(microphones, turn, turns)
    spent, talk = time.perf_counter() - began, turns[-1].end - turns[0].start
    # Unlike `ru_maxrss`, this does not begin at the parent's.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    print(f"{talk:.0f} s of talk in {spent:.1f} s, {talk / spent:.1f}x real time, peak {peak:.2f} GB")


def check_clocks() -> None:
    """Each device's offset from the first, against that of each speaker's direct sound."""
    speech, offsets, errors = asrlab.load_corpus("libri-11h").test, [], []
    for seed in range(10):
        room = simulate(speech, seed)
        found = np.array([one.start for one in open_microphones(room.recordings, Pipeline())[0]])
        paths = room.starts - room.delays
        offsets.append(np.ptp(room.starts))
        errors.append(abs(found - found[0] - (paths - paths[:, :1]))[:, 1:])
    median, worst = 1000 * np.percentile(errors, [50, 100])
    print(
        f"offsets of up to {max(offsets):.0f} s are {median:.1f} ms off in the median, {worst:.1f} at worst"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        hear(sys.argv[1:])
        sys.exit()
    check_clocks()
    for minutes in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            room = simulate(asrlab.load_corpus("libri-11h").dev, seed=200, seconds=60 * minutes)
            paths = [Path(folder) / f"{n}.wav" for n in range(len(room.recordings))]
            for path, samples in zip(paths, room.recordings, strict=True):
                write_wav(path, samples)
            subprocess.run([sys.executable, __file__, *paths], check=True)
