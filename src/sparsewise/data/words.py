"""Documents as rows of word weights."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse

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
    texts: Sequence[str], most: int, stop_words: Sequence[str] = ()
) -> tuple[Sparse, np.ndarray] | None:
    """Tf-idf rows of length 1 and the word of each column, or None if no word is of use."""
    if (learned := learn_words(texts, most, stop_words)) is None:
        return None
    return word_weights(texts, *learned), np.array(learned[0], object)


def learn_words(
    texts: Sequence[str], most: int, stop_words: Sequence[str] = ()
) -> tuple[list[str], np.ndarray] | None:
    """The commonest words that are in two texts and not in nearly all, and how rare each is."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    left_out = {*ENGLISH_STOP_WORDS, *STUMPS, *stop_words}
    vectorizer = TfidfVectorizer(
        analyzer=lambda text: [word for word in split_words(text) if word not in left_out],
        min_df=2,
        max_df=0.9,
        max_features=most,
    )
    try:
        vectorizer.fit(texts)
    except ValueError:
        return None
    return vectorizer.get_feature_names_out().tolist(), vectorizer.idf_


def word_shares(texts: Sequence[str], words: list[str]) -> sparse.coo_array:
    """For each text and word, 1 + log count, over the length of those of all the text's words."""
    places = {word: j for j, word in enumerate(words)}
    rows, columns, values = [], [], []
    for row, text in enumerate(texts):
        counts = Counter(split_words(text) if isinstance(text, str) else ())
        weights = {word: 1 + math.log(count) for word, count in counts.items()}
        length = math.hypot(*weights.values())
        known = [word for word in weights if word in places]
        rows += [row] * len(known)
        columns += [places[word] for word in known]
        values += [weights[word] / length for word in known]
    return sparse.coo_array((values, (rows, columns)), (len(texts), len(words)), float)


def word_weights(texts: Sequence[str], words: list[str], rarities: np.ndarray) -> Sparse:
    """For each text and word, (1 + log count) times its rarity, in rows of length 1."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=split_words, vocabulary=words, sublinear_tf=True)
    vectorizer.idf_ = rarities
    return vectorizer.transform(texts)
