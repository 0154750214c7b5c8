"""The built-in defaults, which behave as a stock HTCondor-CE does."""

import os

from shunter.diagnostics import Span

BEFORE_SITE = "<built-in>/ce.conf"
AFTER_SITE = "<built-in>/environment.conf"
_STOCK_PREFIXES = ("<built-in>/", "<Default>", "/usr/share/condor-ce/")


def path_of(file: str) -> str:
    """Where the file of that name in a span can be read."""
    is_built_in = file in (BEFORE_SITE, AFTER_SITE)
    return os.path.join(os.path.dirname(__file__), os.path.basename(file)) if is_built_in else file


def text_of(file: str) -> str:
    with open(path_of(file), encoding="utf-8") as stream:
        return stream.read()


def is_stock(span: Span | None) -> bool:
    return span is not None and span.file.startswith(_STOCK_PREFIXES)
