"""Fill the API reference from `sparsewise.__all__`, which is made at run time."""

import sparsewise

PLACE = "<!-- every class and function of sparsewise -->"


def on_page_markdown(markdown: str, **_: object) -> str:
    if PLACE not in markdown:
        return markdown
    names = [name for name in sparsewise.__all__ if callable(getattr(sparsewise, name))]
    return markdown.replace(PLACE, "\n\n".join(f"::: sparsewise.{name}" for name in names))
