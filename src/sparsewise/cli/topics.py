"""`sparsewise topics`"""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsewise._files import check_outputs, replacing
from sparsewise._text import aligned
from sparsewise.cli.options import OUTPUT
from sparsewise.cli.terminal import announcing_compilation, show, tell

if TYPE_CHECKING:
    from sparsewise.tables.reading.texts import Documents

FEWEST_DOCUMENTS = 3
OPENING = 60  # characters of each document, by which to know it in --out

COUNT = click.IntRange(min=1)
STRENGTH: dict[str, Any] = {"type": click.FloatRange(min=0), "metavar": "X"}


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
@click.option(
    "--stop-words",
    multiple=True,
    metavar="FILE|A,B",
    help="More words to leave out: a text file, or words with commas.",
)
@click.option("--disjoint", is_flag=True, help="Give each word to one topic at most.")
@click.option("--code-alpha", **STRENGTH, help="Larger gives each document fewer topics.")
@click.option("--alpha", **STRENGTH, help="Larger gives each topic fewer words.")
@click.option("--exclusive", **STRENGTH, help="Larger makes topics share fewer words.")
@click.option("--ldd", **STRENGTH, default=0.0, help="Larger makes topics more nearly orthogonal.")
@click.option("--l2", **STRENGTH, default=0.0, help="A ridge penalty on the words' weights.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Seeds the start."
)
@click.option("--out", type=OUTPUT, metavar="FILE.csv", help="Write each document's topics here.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def topics(
    path: Path,
    column: str | None,
    count: int,
    words: int,
    vocabulary: int,
    stop_words: tuple[str, ...],
    seed: int,
    out: Path | None,
    as_json: bool,
    **penalty: Any,
) -> None:
    """Find topics in documents, each with words of its own.

    PATH is a folder of text files, a CSV file with a column of text, or a file with one document
    on each line. Common English words are left out.
    """
    # Imported here so that --help and mistakes in the flags are answered at once.
    from sparsewise.tables.reading.texts import read_stop_words, read_texts

    unwanted, lists = read_stop_words(stop_words)
    _check_out(out, path, lists)
    documents, notes = read_texts(path, column, skipped=lists)
    written = [k for k, text in enumerate(documents.texts) if text.strip()]
    X, names = _weigh([documents.texts[k] for k in written], vocabulary, unwanted, path)
    from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary

    for note in notes:
        tell(note)
    if unwanted:
        tell(f"Added {len(unwanted)} to the stop words, such as {unwanted[0]!r}.")
    model = NonoverlapDictionary(min(count, *X.shape), positive=True, random_state=seed, **penalty)
    with announcing_compilation(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No row uses")  # said below, in terms of topics
        codes = model.fit_transform(X)
    used = codes.any(axis=0)
    atoms, codes = model.components_[used], codes[:, used]
    if len(atoms) < count:
        tell(f"The documents support only {len(atoms)} of the {count} topics.")
    if len(atoms) and (lost := int((~codes.any(axis=1)).sum())):
        tell(f"No topic fits {lost} of the documents, so the counts leave them out.")
    if out is not None:
        _save(out, documents, written, codes)
    record = _as_record(atoms, codes, names, words)
    if as_json:
        click.echo(json.dumps(record, indent=2))
    else:
        show(_as_text(record))


def _check_out(out: Path | None, path: Path, lists: list[Path]) -> None:
    check_outputs({".csv": out}, [path, *lists])
    if out is not None and out.resolve().is_relative_to(path.resolve()):
        raise ValueError(
            f"{out} is in the folder of documents, and would be read as one; put it elsewhere."
        )


def _weigh(texts: list[str], vocabulary: int, unwanted: list[str], path: Path) -> tuple[Any, Any]:
    from sparsewise.data.words import weigh_words

    if len(texts) < FEWEST_DOCUMENTS:
        raise ValueError(
            f"Topics need at least {FEWEST_DOCUMENTS} documents, and {path} has {len(texts)}. "
            "Give a folder of text files, or a CSV file with a row for each document."
        )
    if (weighed := weigh_words(texts, vocabulary, unwanted)) is None:
        cure = "fewer --stop-words" if unwanted else "another --column"
        raise ValueError(
            f"No word in {path} can mark a topic: it must be in two documents or more, but not "
            f"in nearly all. Give more documents, or {cure}."
        )
    return weighed


def _leading(codes: Any) -> list[int | None]:
    """The number of each document's strongest topic, if it has any."""
    return [int(code.argmax()) + 1 if code.any() else None for code in codes]


def _save(out: Path, documents: "Documents", written: list[int], codes: Any) -> None:
    """A row for every document, blank ones too, so that it lines up with the user's table."""
    import numpy as np

    from sparsewise.tables.csv_output import as_csv

    weights = np.zeros((len(documents.texts), codes.shape[1]))
    weights[written] = codes
    columns: list[tuple[str, Any]] = [
        (documents.unit, documents.places),
        ("topic", _leading(weights)),
        *((f"topic_{j}", w) for j, w in enumerate(weights.round(6).T.tolist(), start=1)),
        ("opening", [" ".join(text.split(maxsplit=OPENING))[:OPENING] for text in documents.texts]),
    ]
    with replacing(out) as draft:
        draft.write_text(as_csv(columns), "utf-8", errors="backslashreplace", newline="")
    tell(f"Saved each document's topics as {out}")


def _as_record(atoms: Any, codes: Any, names: Any, most_words: int) -> dict[str, Any]:
    from sparsewise.penalties.overlap import overlap

    leading, found = _leading(codes), []
    for number, atom in enumerate(atoms, start=1):
        size = int((atom > 0).sum())
        best = (-atom).argsort(kind="stable")[: min(size, most_words)]
        found.append(
            {
                "words": names[best].tolist(),
                "weights": atom[best].tolist(),
                "n_words": size,
                "n_documents": leading.count(number),
            }
        )
    shared = overlap(atoms) if len(atoms) else 0.0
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
        *(f"{line}  {words}" for line, words in zip(aligned(rows, ()), lists, strict=True)),
    ]
