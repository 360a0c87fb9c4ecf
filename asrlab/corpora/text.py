"""Transcripts in one spelling, whatever the script."""

import re
import unicodedata
from collections.abc import Iterable

CHANGE = "¦"  # of speaker
_UNSPACED = (
    "\u3005\u3007\u3041-\u3096\u30a1-\u30fc\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han, kana
)
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")
_BETWEEN_UNSPACED = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
_STANDS_ALONE = re.compile(f"[{_UNSPACED}]")


def normalise(text: str) -> str:
    """`text` in NFC and lower case, with single spaces and no punctuation but apostrophes inside words.

    Combining marks stay, since in many scripts they are the vowels. So do ß, digits and symbols.
    """
    text = unicodedata.normalize("NFC", text.replace("İ", "i").lower()).translate(_REPLACEMENTS)
    words = (word.strip("'") for word in text.split()) if "'" in text else text.split()
    # Dropping a mark can bring a letter and an accent together.
    return unicodedata.normalize("NFC", " ".join(filter(None, words)))


def split_words(text: str) -> list[str]:
    """What gets a time of its own: the words, and each character of Chinese or Japanese."""
    return _WORD.findall(text)


def join_words(words: Iterable[str]) -> str:
    return _BETWEEN_UNSPACED.sub("", " ".join(words))


def serialised(texts: Iterable[str]) -> str:
    """Several speakers' texts as one (Kanda 2020)."""
    return f" {CHANGE} ".join(texts)


def by_speaker(text: str) -> list[str]:
    return [own.strip() for own in text.split(CHANGE) if own.strip()]


def language_code(name: str) -> str:
    """One spelling for "pt_BR" and "PT-br"."""
    return name.strip().lower().replace("_", "-")


def stands_alone(character: str) -> bool:
    """Whether `split_words` makes a word of it."""
    return bool(_STANDS_ALONE.match(character))


class _Replacements(dict[int, str]):
    """For `str.translate`, filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        character, kind = chr(code), unicodedata.category(chr(code))
        if kind.startswith(("P", "Cc")):  # an export's stray NUL must not become a letter to learn
            # A space, so that "twenty-one" is two words; nothing for the wide marks of unspaced scripts.
            character = "" if unicodedata.east_asian_width(character) in ("W", "F") else " "
        elif kind == "Cf" and character not in "\u200c\u200d":  # invisible, and no part of any spelling
            character = ""
        self[code] = character
        return character


_REPLACEMENTS = _Replacements({ord("'"): "'", ord("’"): "'", 0x200B: " "})
