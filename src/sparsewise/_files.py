"""Write a file whole or not at all, and never over the data."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

FORMATS = {".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".html", ".pdf", ".npz", ".gz"}


def check_outputs(outputs: dict[str, Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before the work is done, a place that cannot take the result or holds the data."""
    taken = list(inputs)
    for suffix, output in outputs.items():
        if output is None:
            continue
        if any(output.resolve() == other.resolve() for other in taken):
            raise ValueError(f"{output} is named twice, and would be overwritten; rename one.")
        if not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
        if output.suffix.lower() in FORMATS - {suffix}:
            raise ValueError(f"{output} would hold another format; name it {output.stem}{suffix}.")
        taken.append(output)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `file` only if the block finishes."""
    place = file.resolve()
    if place.exists() and not place.is_file():
        raise OSError(f"Cannot write {file}, which is not an ordinary file; choose another place.")
    try:
        with tempfile.TemporaryDirectory(dir=place.parent, prefix=".sparsewise-") as folder:
            draft = Path(folder, file.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if place.exists():
                shutil.copymode(place, draft)
            draft.replace(place)
    except OSError as error:
        if error.strerror is None:  # already explained
            raise
        raise OSError(f"Cannot write {file} ({error.strerror}); choose another place.") from error
