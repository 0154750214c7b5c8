"""Open the files that a command writes, making sure that none is one that it reads."""

import os
from collections.abc import Iterable
from typing import TextIO

from shunter.cli.render.terminal import OUTPUT_BUFFER
from shunter.diagnostics import ShunterError


def refuse_to_overwrite(output: str, inputs: Iterable[str]) -> None:
    """Raise ShunterError if the output is the same file as one of the inputs."""
    if os.path.isfile(output) and any(os.path.isfile(p) and os.path.samefile(p, output) for p in inputs):
        raise ShunterError(f"`{output}` is both input and output", help="write to another file")


def open_output(output: str, inputs: Iterable[str]) -> TextIO:
    """Open a text file for writing. Raises ShunterError if it is the same file as one of `inputs`."""
    refuse_to_overwrite(output, inputs)
    return open(output, "w", OUTPUT_BUFFER, encoding="utf-8", errors="surrogateescape")
