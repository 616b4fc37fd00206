"""Splitting text in any script into words, and finding its function words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

import stopwordsiso
from icu4py.breakers import WordBreaker
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

MIN_STOP_WORD_FRACTION = 0.05  # of the tokens, for a language to count as present
MAX_DETECTION_TEXTS = 2000
_find_letter = re.compile(r"[^\W\d_]").search


def normalize_text(text: str) -> str:
    """Return `text` in NFKC and lower case, with ASCII apostrophes and without soft hyphens."""
    return unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'").replace("\xad", "")


def tokenize_words(text: str, stop_words: Collection[str] = ()) -> list[str]:
    """Return the normalized words of `text`, by ICU's rules and dictionaries. Use as ``CountVectorizer(analyzer=)``.

    Parameters
    ----------
    text : str
        In any script. Segments without a letter, such as numbers and punctuation, are dropped.
    stop_words : collection of str, default=()
        Normalized words to drop.

    Examples
    --------
    >>> tokenize_words("Straße 12, CAFÉ!")
    ['straße', 'café']
    """
    return [word for word in WordBreaker(normalize_text(text), "") if _find_letter(word) and word not in stop_words]


@cache
def load_stop_words(language: str) -> frozenset[str]:
    """Return the normalized function words of a language, given its ISO 639-1 code."""
    if not stopwordsiso.has_lang(language):
        raise ValueError(f"language must be one of {', '.join(sorted(stopwordsiso.langs()))}, got {language!r}.")
    words = {normalize_text(word) for word in stopwordsiso.stopwords(language)}
    if language == "en":
        # The English list has about 1,300 entries, many of them content words: "world", "work", "computer".
        words = {word for word in words if word in ENGLISH_STOP_WORDS or "'" in word or len(word) == 1}
        words |= {"did", "does", "doing", "having", "just", "shall"}
        words -= {"amount", "bill", "call", "detail", "fire", "interest", "name", "system", "top"}
    return frozenset(words)


def detect_stop_words(texts: Sequence[str]) -> frozenset[str]:
    """Return the function words of the languages of `texts`.

    Stop lists are added, the one with the most tokens first, while each matches a further 5% of the tokens of a sample.
    """
    counts = Counter(word for text in texts[:: len(texts) // MAX_DETECTION_TEXTS + 1] for word in tokenize_words(text))
    candidates = [load_stop_words(language) for language in sorted(stopwordsiso.langs())]
    stop_words: frozenset[str] = frozenset()
    while True:
        matches = [sum(counts[word] for word in candidate - stop_words) for candidate in candidates]
        if max(matches) <= MIN_STOP_WORD_FRACTION * counts.total():
            return stop_words
        stop_words |= candidates[matches.index(max(matches))]
