"""A guard for the files that a command writes."""

import os
from collections.abc import Iterable

from shunter.diagnostics import ShunterError


def refuse_to_overwrite(output: str, inputs: Iterable[str]) -> None:
    if os.path.isfile(output) and any(os.path.isfile(p) and os.path.samefile(p, output) for p in inputs):
        raise ShunterError(f"`{output}` is both input and output", help="write to another file")
