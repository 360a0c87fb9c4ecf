"""Everything before recognition, for four devices in a simulated room. Peak memory needs Linux.

    python benchmarks/meeting.py

The meetings are made from dev-clean, and each is heard from its files in a process of its own.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


if __name__ == "__main__":
    if sys.argv[1:]:
        hear(sys.argv[1:])
        sys.exit()
    for minutes in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            room = simulate(asrlab.load_corpus("libri-11h").dev, seed=200, seconds=60 * minutes)
            paths = [Path(folder) / f"{n}.wav" for n in range(len(room.recordings))]
            for path, samples in zip(paths, room.recordings, strict=True):
                write_wav(path, samples)
            subprocess.run([sys.executable, __file__, *paths], check=True)
