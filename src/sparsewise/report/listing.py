"""The findings as sentences and tables, and as a fragment of HTML for a notebook."""

from typing import NamedTuple

import jinja2

from sparsewise._text import visible


class Listing(NamedTuple):
    """A table. The first cell of a row is a name, and the rest are formatted numbers."""

    heading: str
    header: list[str]
    rows: list[list[str]]


def render_fragment(
    warnings: list[str], headline: str, listings: list[Listing], paragraphs: list[str]
) -> str:
    return template("fragment.html").render(
        warnings=warnings, headline=headline, listings=listings, paragraphs=paragraphs
    )


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparsewise.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible"] = visible
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)
