"""An utterance's word times, in the words that transcripts are scored in."""

from asrlab.corpora.records import Utterance, Word
from asrlab.corpora.text import normalise, split_words


def timed_words(utterance: Utterance, whole: bool = True) -> list[Word]:
    """Its words, normalised. If they must be the `whole` text and are not, there are none."""
    words = [
        Word(text, word.start, word.end)
        for word in utterance.words
        for text in split_words(normalise(word.text))
    ]
    return (
        words if not whole or [word.text for word in words] == split_words(normalise(utterance.text)) else []
    )
