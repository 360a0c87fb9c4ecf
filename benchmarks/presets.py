"""Train classroom presets on starter and an4, one on each core, and score them in float16.

    python benchmarks/presets.py FOLDER [NAME...] [--workers N] [--seed N] [--ship]

NAME is a preset, or one followed by "-ctc" for its CTC baseline. Rows go to results/presets.csv as runs
finish, and the same command resumes. With --ship, the shipped ones also replace those in data/models;
scripts/choose_searches.py then gives them their language model.
"""

import argparse
import csv
import tempfile
from pathlib import Path

from filelock import FileLock

import asrlab
from asrlab.models import Recogniser, save
from asrlab.paths import DATA
from asrlab.presets import PRESETS, Preset, Run, preset, train_together

CORPORA = ("starter", "an4")
WITH_BASELINE = ("speech-transformer", "chunk-sae", "triggered", "was", "conformer-transducer")
SHIPPED = (*WITH_BASELINE, "augmented-memory", "scout", "two-pass")
RESULTS = Path(__file__).parent / "results/presets.csv"


def named(name: str) -> Preset:
    return preset(name) if name in PRESETS else preset(name.removesuffix("-ctc")).ctc_baseline()


def in_float16(model: Recogniser) -> Recogniser:
    with tempfile.TemporaryDirectory() as folder:
        save(model, folder, half=True)
        return asrlab.load(folder)


def scores(model: Recogniser) -> dict[str, float]:
    found = {}
    for name in CORPORA:
        corpus = asrlab.load_corpus(name)
        dev, test = asrlab.evaluate(model, corpus.dev), asrlab.evaluate(model, corpus.test)
        found |= {f"{name}_dev_wer": dev.wer, f"{name}_wer": test.wer, f"{name}_cer": test.cer}
    return {name: round(float(rate), 4) for name, rate in found.items()}


def record(row: dict[str, object]) -> None:
    with FileLock(Path(tempfile.gettempdir()) / "asrlab-presets.lock"):
        old = csv.DictReader(RESULTS.read_text().splitlines() if RESULTS.exists() else [])
        rows = {(each["preset"], int(each["seed"])): each for each in [*old, row]}
        with RESULTS.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(row), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows[key] for key in sorted(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    everything = [name for name in PRESETS if name not in ("conformer-ctc", "english")]
    parser.add_argument("names", nargs="*", default=[*everything, *(f"{name}-ctc" for name in WITH_BASELINE)])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()

    seed = arguments.seed
    runs = [
        Run(named(name), CORPORA, arguments.folder / f"{name}-{seed}", seed=seed) for name in arguments.names
    ]
    for run in train_together(runs, arguments.workers):
        model = in_float16(asrlab.load(run.out))
        card, name, found = model.card, model.card["preset"], scores(model)
        size = {"parameters": sum(weight.numel() for weight in model.parameters()), "steps": card["steps"]}
        cost = {"seconds": card["seconds"], "device": card["device"]}
        record({"preset": name, "seed": seed, **size, "search": model.config.search.method, **found, **cost})
        print(name, found, flush=True)
        if arguments.ship and name in SHIPPED:
            corpora = " ".join(f"--corpus {corpus}" for corpus in CORPORA)
            command = f"OMP_NUM_THREADS=1 asrlab train {name} {corpora} --seed {seed} --out FOLDER"
            model.card = card | {"command": command, "scores": found}
            save(model, DATA / "models" / name, half=True)
