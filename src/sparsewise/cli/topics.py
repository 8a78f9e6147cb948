"""`sparsewise topics`"""

import json
import unicodedata
from pathlib import Path
from typing import Any

import click

from sparsewise._text import aligned
from sparsewise.cli.terminal import announcing_compilation, show, tell

FEWEST_DOCUMENTS = 3

# What is left of "don't" and the like, which the stop words lack.
STUMPS = {"aren", "couldn", "didn", "doesn", "don", "isn", "ll", "ve", "wasn", "won", "wouldn"}

COUNT = click.IntRange(min=1)


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--column", metavar="COLUMN", help="The text in a CSV file; by default the wordiest.")
@click.option(
    "--topics", "count", type=COUNT, default=10, metavar="N", help="How many; default 10."
)
@click.option("--words", type=COUNT, default=10, metavar="N", help="The most to list; default 10.")
@click.option(
    "--vocabulary", type=COUNT, default=1000, metavar="N", help="Words to consider; default 1000."
)
@click.option("--disjoint", is_flag=True, help="Give each word to one topic at most.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Seeds the start."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def topics(
    path: Path,
    column: str | None,
    count: int,
    words: int,
    vocabulary: int,
    disjoint: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Find topics in documents, each with words of its own.

    PATH is a folder of text files, a CSV file with a column of text, or a file with one document
    on each line. Common English words are left out.
    """
    # Imported here so that --help and mistakes in the flags are answered at once.
    from sparsewise.io.reading.texts import read_texts

    texts, notes = read_texts(path, column)
    X, names = _weigh_words(texts, vocabulary, path)
    from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary

    for note in notes:
        tell(note)
    options: dict[str, Any] = {"positive": True, "disjoint": disjoint, "random_state": seed}
    model = NonoverlapDictionary(min(count, *X.shape), **options)
    with announcing_compilation():
        codes = model.fit_transform(X)
    record = _as_record(model.components_, codes, names, words)
    if len(record["topics"]) < count:
        tell(f"The documents support only {len(record['topics'])} of the {count} topics.")
    if as_json:
        click.echo(json.dumps(record, indent=2))
    else:
        show(_as_text(record))


def _weigh_words(texts: list[str], vocabulary: int, path: Path) -> tuple[Any, Any]:
    """Tf-idf rows of length 1, and the word of each column."""
    if len(texts) < FEWEST_DOCUMENTS:
        raise ValueError(
            f"Topics need at least {FEWEST_DOCUMENTS} documents, and {path} has {len(texts)}. "
            "Give a folder of text files, or a CSV file with a row for each document."
        )
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    vectorizer = TfidfVectorizer(
        preprocessor=lambda text: unicodedata.normalize("NFKC", text).lower(),
        token_pattern=_word_pattern(),
        stop_words=sorted(ENGLISH_STOP_WORDS | STUMPS),
        min_df=2,
        max_df=0.9,
        max_features=vocabulary,
        sublinear_tf=True,
    )
    try:
        return vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()
    except ValueError:
        raise ValueError(
            f"No word in {path} can mark a topic: it must be in two documents or more, but not "
            "in nearly all. Give more documents, or another --column."
        ) from None


def _word_pattern() -> str:
    """Two or more letters. In many scripts the vowels are marks, which `\\w` leaves out."""
    marks = "".join(c for c in map(chr, range(0x300, 0x20000)) if unicodedata.category(c)[0] == "M")
    return rf"(?<![\w{marks}])(?:[^\W\d_]|[{marks}]){{2,}}(?![\w{marks}])"


def _as_record(atoms: Any, codes: Any, names: Any, most_words: int) -> dict[str, Any]:
    from sparsewise.penalties.overlap import overlap

    used = codes.any(axis=0)
    leading = (codes * (atoms**2).sum(axis=1) ** 0.5)[codes.any(axis=1)].argmax(axis=1)
    found = []
    for j in used.nonzero()[0]:
        size = int((atoms[j] > 0).sum())
        best = (-atoms[j]).argsort(kind="stable")[: min(size, most_words)]
        found.append(
            {
                "words": names[best].tolist(),
                "weights": atoms[j, best].tolist(),
                "n_words": size,
                "n_documents": int((leading == j).sum()),
            }
        )
    shared = overlap(atoms[used]) if used.any() else 0.0
    return {"n_documents": len(codes), "n_words": len(names), "overlap": shared, "topics": found}


def _as_text(record: dict[str, Any]) -> list[str]:
    rows = [["Topic", "Documents"]]
    lists = ["Words"]
    for number, topic in enumerate(record["topics"], start=1):
        more = topic["n_words"] - len(topic["words"])
        rows.append([str(number), str(topic["n_documents"])])
        lists.append(", ".join(topic["words"]) + (f" (and {more} more)" if more else ""))
    return [
        f"{record['n_documents']} documents, {record['n_words']} words. "
        f"Overlap between topics: {record['overlap']:.3f}",
        "",
        *(f"{line}  {words}" for line, words in zip(aligned(rows, 0), lists, strict=True)),
    ]
