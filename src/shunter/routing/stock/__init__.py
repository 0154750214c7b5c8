"""The built-in defaults, which behave as a stock HTCondor-CE does."""

import os

from shunter.diagnostics import Span

BEFORE_SITE = "<built-in>/ce.conf"
AFTER_SITE = "<built-in>/environment.conf"
_STOCK_PREFIXES = ("<built-in>/", "<Default>", "/usr/share/condor-ce/")


def path_of(file: str) -> str:
    """Return the path on disk for a span's file name. Only the built-in defaults' names are changed."""
    is_built_in = file in (BEFORE_SITE, AFTER_SITE)
    return os.path.join(os.path.dirname(__file__), os.path.basename(file)) if is_built_in else file


def text_of(file: str) -> str:
    """The text of a built-in file."""
    with open(path_of(file), encoding="utf-8") as stream:
        return stream.read()


def is_stock(span: Span | None) -> bool:
    """Whether the span is in the built-in defaults or the CE's packaged files, and not in the site's."""
    return span is not None and span.file.startswith(_STOCK_PREFIXES)
