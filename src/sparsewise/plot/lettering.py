"""Users' names, as text that can be drawn."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from os.path import commonprefix
from typing import Any

from matplotlib import font_manager, rcParams

from sparsewise._text import visible

LONGEST_NAME = 28


def short(name: object, longest: int = LONGEST_NAME) -> str:
    """Both ends of a long name, since a family of names may differ at either."""
    text = visible(name)
    tail = longest // 2 - 1
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def shortened(names: Iterable[object]) -> list[str]:
    """`short` names, except that those which would look alike show where they differ."""
    texts = list(map(visible, names))
    alike = defaultdict(set)
    for text in texts:
        alike[short(text)].add(text)
    return [_told_from(text, alike[short(text)] - {text}) for text in texts]


def _told_from(text: str, others: set[str]) -> str:
    if not others:
        return short(text)
    head = LONGEST_NAME // 4
    forks = sorted({len(commonprefix([text, other])) for other in others})  # noqa: RUF071
    start = max(forks[0] - head, forks[-1] - 2 * head, head + 1)
    end = start + LONGEST_NAME - head - 2
    shown = f"{text[:head]}…{text[start:end]}"
    return f"{shown}…" if end < len(text) else shown


def literally(texts: Iterable[str], **properties: Any) -> dict[str, Any]:
    """Properties under which matplotlib draws these texts as they are, in any script."""
    properties |= {"parse_math": False, "usetex": False, "fontsize": "small"}
    usual = _characters(font_manager.findfont(font_manager.FontProperties()))
    if missing := set(map(ord, "".join(texts))) - usual:
        properties["fontfamily"] = [*rcParams["font.family"], *_families_with(missing)]
    return properties


def _families_with(missing: set[int]) -> list[str]:
    fonts = [f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == ("normal", 400)]
    families = []
    # Last Resort has a box for every character.
    for font in sorted(fonts, key=lambda font: ("Last Resort" in font.name, font.name)):
        if missing & _characters(font.fname):
            families.append(font.name)
            missing = missing - _characters(font.fname)
        if not missing:
            break
    return families


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(file).get_charmap())
