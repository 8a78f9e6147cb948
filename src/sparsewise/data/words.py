"""Documents as rows of word weights."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from sparsewise._checks import Sparse

# What is left of "don't" and the like, which the stop words lack.
STUMPS = {"aren", "couldn", "didn", "doesn", "don", "isn", "ll", "ve", "wasn", "won", "wouldn"}


def split_words(text: str) -> list[str]:
    """The runs of two or more letters, in lower case."""
    text = unicodedata.normalize("NFKC", text).lower()
    return _word_pattern(text.isascii()).findall(text)


@cache
def _word_pattern(only_ascii: bool) -> re.Pattern[str]:
    """In many scripts the vowels are marks, which `\\w` leaves out. They are slow to look for."""
    if only_ascii:
        return re.compile(r"\b[a-z]{2,}\b")
    marks = "".join(c for c in map(chr, range(0x300, 0x20000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"(?<![\w{marks}])(?:[^\W\d_]|[{marks}]){{2,}}(?![\w{marks}])")


def weigh_words(
    texts: Sequence[str], vocabulary: int, stop_words: Sequence[str] = ()
) -> tuple[Sparse, np.ndarray] | None:
    """Tf-idf rows of length 1 and the word of each column, or None if no word is of use."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    left_out = {*ENGLISH_STOP_WORDS, *STUMPS, *stop_words}
    vectorizer = TfidfVectorizer(
        analyzer=lambda text: [word for word in split_words(text) if word not in left_out],
        min_df=2,
        max_df=0.9,
        max_features=vocabulary,
        sublinear_tf=True,
    )
    try:
        return vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()
    except ValueError:
        return None
