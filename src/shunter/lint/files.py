"""The text of the files that findings point into."""

import re
from functools import lru_cache


@lru_cache(maxsize=1)
def lines_of(text: str) -> tuple[str, ...]:
    """As the loader counts them, each with its end."""
    return tuple(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))
