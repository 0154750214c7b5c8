"""Colour and progress, on a terminal only, and making text safe to print."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO, TypeVar

T = TypeVar("T")
Paint = Callable[[str, str], str]

OUTPUT_BUFFER = 1 << 16
_QUIET_SECONDS = 0.5
_CONTROLS = {
    **{code: f"\\x{code:02x}" for code in (*range(9), *range(10, 32), *range(127, 160))},
    # The same controls as bytes that are not UTF-8, and the marks that reorder text.
    **{0xDC00 + code: f"\\x{code:02x}" for code in range(128, 160)},
    **{code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))},
}


def painter(stream: TextIO) -> Paint:
    """Return a function `paint(text, style)` that colours text, in a style of rich's such as "bold red".

    It leaves the text plain if `stream` is not a terminal, or NO_COLOR is set.
    """
    if not stream.isatty() or os.environ.get("NO_COLOR"):
        return unpainted
    from rich.style import Style

    return lambda text, style: Style.parse(style).render(text)


def unpainted(text: str, style: str) -> str:
    """Return the text without its style. This is the painter for output that takes no colour."""
    return text


def buffer_stdout() -> None:
    """Reopen stdout with a 64 KiB buffer, to print many ads faster. A terminal is left as it is."""
    sys.stdout.flush()
    if not sys.stdout.isatty() and sys.stdout is sys.__stdout__:
        sys.stdout = open(1, "w", OUTPUT_BUFFER, "utf-8", "surrogateescape", closefd=False)  # noqa: SIM115


def printable(text: str) -> str:
    """Escape the control characters in text from a job or a file, so that it cannot steer the terminal."""
    return text if text.isprintable() else text.translate(_CONTROLS)


def with_progress(items: Iterable[T], noun: str = "jobs") -> Iterator[T]:
    """Iterate over the items. After half a second, show a running count on stderr if it is a terminal."""
    if not sys.stderr.isatty():
        return iter(items)
    return _with_spinner(iter(items), noun)


def _with_spinner(items: Iterator[T], noun: str) -> Iterator[T]:
    deadline = time.monotonic() + _QUIET_SECONDS
    done = 0
    for item in items:
        yield item
        done += 1
        if time.monotonic() > deadline:
            break
    else:
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn(f"{{task.completed:,}} {noun}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, completed=done)
