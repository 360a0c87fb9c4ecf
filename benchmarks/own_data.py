"""Reading large manifests, and transcribing and aligning an hour of speech with `english`.

python benchmarks/own_data.py
"""

import resource
import sys
import tempfile
import time
import wave
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import asrlab

SAID = asrlab.load_corpus("starter").test


def manifests(folder: Path) -> None:
    for rows, kind in [(100_000, "csv"), (1_000_000, "csv"), (100_000, "jsonl")]:
        line = 'clips/{0}.wav,"{1}, {0}.",s{2}\n'
        line = (
            line
            if kind == "csv"
            else '{{"audio": "clips/{0}.wav", "text": "{1}, {0}.", "speaker": "s{2}"}}\n'
        )
        lines = (line.format(n, one.text.title(), n % 99) for n, one in enumerate(islice(cycle(SAID), rows)))
        (folder / f"m.{kind}").write_text("audio,text,speaker\n" * (kind == "csv") + "".join(lines))
        began = time.perf_counter()
        count = len(asrlab.load_corpus(folder / f"m.{kind}").utterances)
        print(f"{count:,} rows of {kind}: {time.perf_counter() - began:.1f} s", flush=True)


def write_an_hour(path: Path) -> tuple[str, list[float]]:
    """Its text, and when each word begins."""
    sounds, texts, starts = [(one.load() * 32767).short().numpy().tobytes() for one in SAID], [], []
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for one, sound in zip(cycle(SAID), cycle(sounds)):
            if (now := file.tell() / 16_000) >= 3600:
                break
            file.writeframes(sound)
            texts.append(one.text)
            starts += [now + word.start for word in one.words]
    return " ".join(texts), starts


def hear(path: Path, text: str | None, starts: list[float]) -> None:
    began, model = time.perf_counter(), asrlab.load(device="cpu")
    words = (model.transcribe(path) if text is None else model.align(path, text)).words
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(
        f"{'align' if text else 'transcribe'}: {time.perf_counter() - began:.0f} s, {peak:.2f} GB at the peak"
    )
    if text:
        off = sorted(1000 * abs(word.start - start) for word, start in zip(words, starts, strict=True))
        print(f"  {len(off):,} word starts: median {off[len(off) // 2]:.0f} ms off, worst {off[-1]:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        text, starts = write_an_hour(hour := Path(scratch, "hour.wav"))
        for known in (None, text):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that each has a peak of its own
                fresh.submit(hear, hour, known, starts).result()
        manifests(Path(scratch))
