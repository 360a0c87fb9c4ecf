"""Make `six-languages`, the unbalanced real speech of the studies `multilingual` and `code-switching`.

    apt-get download festvox-ru fillets-ng-data fillets-ng-data-cs asterisk-core-sounds-{es,it}{,-wav}
    for package in *.deb; do dpkg -x $package root; done
    python scripts/gather_languages.py VOICES root six-languages

VOICES holds kerstin-de and nathalie-nl, two of the Rhasspy voice datasets. Everything is encoded again as
Opus at one rate, so that the codec tells no language from another.
"""

import argparse
import gzip
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import asrlab
from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Corpus, Utterance, normalise, write_manifest

sys.path.append(str(Path(__file__).with_name("starter")))
from acoustics import write_opus

MINUTES = {"de": 70, "ru": 45, "cs": 25, "nl": 15, "es": 8, "it": 8}  # to train on
HELD_OUT = {"test": 3, "dev": 2}
Source = Iterator[tuple[Path, str]]


def russian(root: Path) -> Source:
    home = root / "usr/share/festival/voices/russian/msu_ru_nsh_clunits"
    for name, text in re.findall(r'\( (\w+) "(.*)" \)', (home / "etc/txt.done.data").read_text("utf-8")):
        yield home / f"wav/{name}.wav", text.replace("+", "")  # a mark of stress


def czech(root: Path) -> Source:
    home = root / "usr/share/games/fillets-ng"
    for script in sorted(home.glob("script/*/dialogs_cs.lua")):
        for name, text in re.findall(
            r'dialogId\("([^"]+)".*\ndialogStr\("(.*)"\)', script.read_text("utf-8")
        ):
            yield home / f"sound/{script.parent.name}/cs/{name}.ogg", text


def prompts(root: Path, code: str) -> Source:
    (home,) = root.glob(f"usr/share/asterisk/sounds/{code}_*")
    listing = root / f"usr/share/doc/asterisk-core-sounds-{code}/core-sounds-{code}.txt.gz"
    for name, text in re.findall(r"(?m)^([\w/-]+): *(.*)", gzip.decompress(listing.read_bytes()).decode()):
        yield home / f"{name}.wav", text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("voices", "root", "out"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    sources = {"ru": russian(given.root), "cs": czech(given.root)}
    sources |= {code: prompts(given.root, code) for code in ("es", "it")}
    for code, name in [("de", "kerstin-de"), ("nl", "nathalie-nl")]:
        sources[code] = ((one.audio, one.text) for one in asrlab.load_corpus(given.voices / name).utterances)

    parts: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": []}
    for code, minutes in MINUTES.items():
        # Digits and notes in brackets are not what is said. No sentence may be in two parts.
        spoken = {
            normalise(text): path for path, text in sources[code] if not re.search(r"[\d\[(<*#%\\]", text)
        }
        waiting = sorted((text, path) for text, path in spoken.items() if text and path.exists())
        random.Random(0).shuffle(waiting)
        for part, left in (HELD_OUT | {"train": minutes}).items():
            seconds = 60.0 * left
            while seconds > 0 and waiting:
                text, path = waiting.pop()
                wave = asrlab.load_audio(path).numpy()
                if len(text) / 22 < len(wave) / SAMPLE_RATE < 12:
                    write_opus(audio := given.out / code / f"{len(waiting)}.opus", wave, 14_000)
                    parts[part].append(Utterance(audio, text, "", language=code))
                    seconds -= len(wave) / SAMPLE_RATE
            print(f"{code} {part}: {left - seconds / 60:.1f} minutes")
    write_manifest(Corpus("six-languages").with_parts(parts), given.out / "manifest.jsonl")


if __name__ == "__main__":
    main()
