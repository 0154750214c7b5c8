"""Render a trace as a plain log, for the commands that stand in for HTCondor's tools."""

from typing import TextIO

from shunter.cli.render.terminal import printable
from shunter.transform.trace import Trace


def print_steps(trace: Trace, stream: TextIO) -> None:
    """Print each statement that ran, and under it what it changed."""
    current = None
    for event in trace.events:
        if event.subject is None or event.transform is None:
            continue
        if event.transform is not current:
            current = event.transform
            print(f"\tApplying {current.name}", file=stream)
        verdict = "" if event.held is None else f" ({str(event.held).lower()})"
        lines = [f"{event.subject.span}: {event.subject.source.text}{verdict}"]
        lines += [f"    {new or f'{key} is deleted'}" for key, (_, new) in event.changes.items()]
        lines += [f"    $({name}) is {text}" for name, text in event.variable_changes.items()]
        print(*map(printable, lines), sep="\n", file=stream)
