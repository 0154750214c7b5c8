"""Remarks on a job's routing that the trace does not show by itself."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from shunter.diagnostics import Span
from shunter.explanation.provenance import Guard, text_of
from shunter.policy.rules import JobPolicy
from shunter.routing.router import Router
from shunter.routing.stock import is_stock
from shunter.transform.statements import Statement

_MAP_CALL = re.compile(r'(?i)\buserMap\s*\(\s*"([^"$.]+)')


class Note(NamedTuple):
    """Something about a line of the configuration that bears on the job."""

    span: Span | None
    message: str


def missing_maps(router: Router, subjects: Iterable[Statement | Guard]) -> Iterator[Note]:
    """A note for each of the site's statements and tests that consults a map which is not loaded."""
    setting = f"{router.config.subsystem}_CLASSAD_USER_MAP_NAMES"
    for subject in subjects:
        for name in _maps_named(subject):
            if name.lower() not in router.context.maps and not is_stock(subject.span):
                is_listed = name.lower() in map(str.lower, router.config.names(setting))
                problem = "has no file that can be read" if is_listed else f"is not in {setting}"
                yield Note(subject.span, f"map {name} {problem}, so userMap() finds nothing in it")


@lru_cache(maxsize=4096)
def _maps_named(subject: Statement | Guard) -> list[str]:
    return _MAP_CALL.findall(text_of(subject))


def ignored_policy(policy: JobPolicy) -> Iterator[Note]:
    """Yield a note for each hold, release or remove setting that forecasts must leave out.

    Those are the settings whose macros cannot be expanded on this host, and the site's that do not parse.
    """
    for name, error in policy.unknown.items():
        yield Note(error.span, f"{name} is not taken into account: {error.message}")
    for name in policy.unparsable:
        if not is_stock(span := policy.config.value_span(name)):
            yield Note(span, f"{name} does not parse, so the schedd ignores it")
