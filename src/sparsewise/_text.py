"""Text for a terminal or a page. Users' names are shown, never obeyed."""

import unicodedata
from collections.abc import Container, Sequence

UNPRINTABLE = {"Cc", "Cf", "Cn", "Cs", "Zl", "Zp"}
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in several scripts


def visible(name: object) -> str:
    """The name on one line, with escapes for what would be hidden or would reorder the text."""
    text = str(name)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in UNPRINTABLE and c not in JOINERS else c
        for c in text
    )


def printable(text: str) -> str:
    """Spell out control characters, so that a column name cannot move the cursor."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def aligned(rows: Sequence[Sequence[str]], texts: Container[int] = (0,)) -> list[str]:
    """An indented table, with the columns in `texts` flush left and the numbers flush right."""
    import wcwidth  # its tables would slow the start of every command

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(wcwidth.width, column)) for column in zip(*rows, strict=True)]
    pads = [wcwidth.ljust if j in texts else wcwidth.rjust for j in range(len(widths))]
    lines = []
    for row in rows:
        cells = [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)]
        lines.append("  ".join(["", *cells]).rstrip())
    return lines
