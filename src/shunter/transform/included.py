"""Check the files that a transform includes when it is loaded, before any job makes it read them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from shunter.config.errors import ConfigError
from shunter.config.files import read_include
from shunter.config.scope import MacroScope
from shunter.diagnostics import Finding
from shunter.sources import Sources
from shunter.transform.parser import parse_transform
from shunter.transform.statements import Directive, Transform
from shunter.transform.validation import reachable


def names_plain_file(directive: Directive) -> bool:
    """Whether a directive includes a file by a fixed name: not a command, and with no macro in the name."""
    line = directive.line
    is_file = line.kind == "include" and line.name.text in ("", "ifexist", "ifexists")
    return is_file and not re.search(r"[$|]", line.value.text)


def parse_included(sources: Sources, directive: Directive, findings: list[Finding]) -> Transform | None:
    """Parse, as a transform, the file that an `include` names without macros or a command.

    Returns None if an `ifexist` file is missing. Raises ConfigError if the file cannot be read.
    """
    source = read_include(sources, directive.line, MacroScope(), findings)
    return (
        None
        if source is None
        else parse_transform("", source.span(), source, included=True, release=sources.release)
    )


def included_faults(sources: Sources, transform: Transform) -> Iterator[Finding]:
    """Yield the errors in the files that a transform includes by fixed names, at any depth.

    A missing file is not an error: it may be there by the time that a job needs it.
    """
    pending, seen = [transform], set()
    while pending:
        for statement in reachable(pending.pop().statements):
            if isinstance(statement, Directive) and names_plain_file(statement):
                # A pipe could be read only once.
                if (name := statement.line.value.text) in seen or not sources.is_file(sources.locate(name)):
                    continue
                seen.add(name)
                with suppress(ConfigError):
                    if included := parse_included(sources, statement, []):
                        pending.append(included)
                        yield from included.findings
