"""Render a comparison as one self-contained web page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from shunter import __version__
from shunter.cli.render import diff_diagram, diff_text
from shunter.cli.render.terminal import printable
from shunter.diagnostics import Finding
from shunter.diff.differences import Comparison
from shunter.excerpts import split_at_difference
from shunter.text import clipped, counted


def write_page(
    path: str,
    comparison: Comparison,
    paths: dict[str, list[str]],
    faults: dict[str, list[Finding]],
    ignored: list[str],
) -> None:
    """Write the comparison to `path` as a self-contained web page.

    `paths` has each configuration's files and `faults` its findings, both under the keys "old" and "new".
    """
    environment = Environment(
        loader=PackageLoader("shunter.cli.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(counted=counted, clipped=clipped, thousands="{:,}".format)
    page = environment.get_template("diff_page.html").render(
        comparison=comparison,
        diagram=diff_diagram.lay_out(comparison.flows),
        geometry=diff_diagram,
        wording=diff_text,
        split_at_difference=split_at_difference,
        paths=paths,
        faults=faults,
        ignored=ignored,
        version=__version__,
    )
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(page + "\n")
