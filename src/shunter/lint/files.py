"""The text of the files that findings point into."""

import os
import re
from functools import lru_cache

from shunter.config.files import DRAFTS

BOM = "\ufeff"


def text_of(file: str) -> str:
    """With its own line ends and byte order mark, and any pending repairs. Empty for what is no file."""
    draft = DRAFTS.get({}).get(os.path.realpath(file))
    if draft is not None:
        return draft
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with open(file, encoding="utf-8", errors="surrogateescape", newline="") as stream:
        return stream.read()


@lru_cache(maxsize=1)
def lines_of(text: str) -> tuple[str, ...]:
    """As the loader counts them, each with its end."""
    return tuple(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))
