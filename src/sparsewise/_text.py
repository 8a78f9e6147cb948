"""Text for a terminal. Users' names are shown, never obeyed."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control characters, so that a column name cannot move the cursor."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """An indented table, with its first columns flush left and the numbers flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "".join(
            "  " + (cell.ljust(width) if j < text_columns else cell.rjust(width))
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
