"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

PATIENCE = 3.0  # seconds


def progress_bar(
    steps: Iterable[object] | None, label: str, shown: bool | None = None, **options: object
) -> "tqdm":
    """Unless `shown` says otherwise, it shows only on a terminal and once the work proves long."""
    from tqdm import tqdm

    if shown is None:
        return tqdm(steps, label, disable=None, delay=PATIENCE, leave=False, **options)
    return tqdm(steps, label, disable=not shown, **options)
