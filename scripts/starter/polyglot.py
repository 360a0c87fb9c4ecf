"""Makes the synthetic speech of `polyglot` and `switching`: python scripts/starter/polyglot.py FOLDER

It needs espeak-ng and asrlab. Each sentence is two to four digits, and each language is one file.
"""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from acoustics import RATE, at_peak, with_noise, write_opus

from asrlab import load_audio
from asrlab.corpora import join_words

DIGITS = {
    "en": "zero one two three four five six seven eight nine",
    "zh": "零 一 二 三 四 五 六 七 八 九",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "ru": "ноль один два три четыре пять шесть семь восемь девять",
    "hr": "nula jedan dva tri četiri pet šest sedam osam devet",
    "sr": "нула један два три четири пет шест седам осам девет",  # the same sounds in another script
    "fr": "zéro un deux trois quatre cinq six sept huit neuf",
    "it": "zero uno due tre quattro cinque sei sette otto nove",
    "pt": "zero um dois três quatro cinco seis sete oito nove",
    "nl": "nul een twee drie vier vijf zes zeven acht negen",
    "tr": "sıfır bir iki üç dört beş altı yedi sekiz dokuz",
    "el": "μηδέν ένα δύο τρία τέσσερα πέντε έξι επτά οκτώ εννέα",
    "hi": "शून्य एक दो तीन चार पाँच छह सात आठ नौ",
    "ko": "영 일 이 삼 사 오 육 칠 팔 구",
}
SAID_AS = {"zh": "ling2 yi1 er4 san1 si4 wu3 liu4 qi1 ba1 jiu3", "nl": DIGITS["nl"].replace(" een", " één")}
VOICES = {"zh": "cmn-latn-pinyin", "fr": "fr-fr"}
VARIANTS = ("m1", "m3", "f2", "f4")  # the same in every language, so that no voice gives one away
TO_TRAIN = {"en": 70, "zh": 70, "en+zh": 60, "de": 50, "es": 40, "ru": 35, "hr": 30, "sr": 30}
FEWEST, HELD_OUT = 20, {"dev": 4, "test": 6}
BIT_RATE = 10_000


def sentences(language: str, rng: np.random.Generator) -> Iterator[list[tuple[str, int]]]:
    """New ones for ever, as (language, digit). Digits are dealt from a pack, so even a few hold all ten."""
    codes, used, pack = language.split("+"), set(), list[int]()
    while True:
        count = int(rng.integers(2, 5))
        pack += rng.permutation(10).tolist() * (len(pack) < count)
        words, pack = [(str(rng.choice(codes)), digit) for digit in pack[:count]], pack[count:]
        if tuple(words) not in used and len({code for code, _ in words}) == len(codes):
            used.add(tuple(words))
            yield words


def speak(words: list[tuple[str, int]], variant: str, rng: np.random.Generator) -> np.ndarray:
    settings, pieces = ["-s", str(rng.integers(135, 165)), "-p", str(rng.integers(35, 65))], []
    for code, run in groupby(words, lambda word: word[0]):
        text = " ".join((DIGITS | SAID_AS)[code].split()[digit] for _, digit in run)
        command = [
            "espeak-ng",
            "-v",
            f"{VOICES.get(code, code)}+{variant}",
            *settings,
            "-z",
            "--stdout",
            text,
        ]
        pieces.append(load_audio(io.BytesIO(subprocess.check_output(command))).numpy())
    wave = np.concatenate(pieces)
    wave = np.pad(wave, (RATE // 10, RATE // 10 + -len(wave) % (RATE // 100)))
    return at_peak(with_noise(wave, 40, rng), -6)


def main(folder: Path) -> None:
    rng, lines = np.random.default_rng(0), []
    for language in (*DIGITS, "en+zh"):
        supply, waves, held = sentences(language, rng), [], 3 if "+" in language else 1
        counts = {"train": TO_TRAIN.get(language, FEWEST)} | {part: held * n for part, n in HELD_OUT.items()}
        for part in (part for part, count in counts.items() for _ in range(count)):
            words, variant, start = next(supply), str(rng.choice(VARIANTS)), sum(map(len, waves))
            waves.append(speak(words, variant, rng))
            text = join_words(DIGITS[code].split()[digit] for code, digit in words)
            row = {"audio": f"{language}.opus", "text": text, "speaker": variant, "part": part}
            row |= {"language": language, "offset": start / RATE, "end": (start + len(waves[-1])) / RATE}
            lines.append(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n")
        write_opus(folder / f"{language}.opus", np.concatenate(waves), BIT_RATE)
    (folder / "manifest.jsonl").write_text("".join(lines), encoding="utf-8", newline="\n")
    print(f"{len(lines)} sentences, {sum(file.stat().st_size for file in folder.iterdir()):,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
