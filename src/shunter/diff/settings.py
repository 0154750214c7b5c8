"""Compare the settings that routing a job does not show, such as a route's limits."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from shunter.classad.syntax.printer import unparse
from shunter.config.errors import ConfigError
from shunter.config.macros import find_macros
from shunter.config.table import Config, Definition
from shunter.diagnostics import Span
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.routing.stock import is_stock
from shunter.transform.statements import Assignment, walk

# What a route's limits fall back on.
DEFAULT_LIMITS = {
    "MaxJobs": "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE",
    "MaxIdleJobs": "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE",
}
SCHEDD_SETTINGS = [
    f"JOB_ROUTER_SCHEDD{number}_{part}"
    for number in (1, 2)
    for part in ("NAME", "POOL", "SPOOL", "JOB_QUEUE_LOG", "ADDRESS_FILE")
]
_OF_THE_ROUTER = (
    "JOB_ROUTER_MAX_JOBS",
    "JOB_ROUTER_POLLING_PERIOD",
    "JOB_ROUTER_RELEASE_ON_HOLD",
    "JOB_ROUTER_SEND_ROUTE_IDTOKENS",
    "JOB_ROUTER_CREATE_IDTOKEN_NAMES",
    *SCHEDD_SETTINGS,
)


class Setting(NamedTuple):
    """A setting whose value differs between the two configurations.

    `old` or `new` is None where it is unset. `routes` have the change; the list is empty for a global
    setting.
    """

    name: str
    old: str | None
    new: str | None
    span: Span | None
    routes: list[str]


class _Value(NamedTuple):
    text: str | None
    span: Span | None


def changed_settings(old: Router, new: Router, ignored: Container[str]) -> list[Setting]:
    """The changed settings of the router, and of the routes that both sides have.

    `ignored` names are in lower case.
    """
    former = {route.name.lower(): route for route in old.routes}
    pairs = [("", _of_router(old), _of_router(new))]
    pairs += [
        (route.name, _of_route(old, former[key]), _of_route(new, route))
        for route in new.routes
        if (key := route.name.lower()) in former
    ]
    routes: dict[tuple[str, str | None, str | None, Span | None], list[str]] = {}
    for route_name, before, after in pairs:
        for name, (text, span) in after.items():
            if before[name].text != text and name.lower() not in ignored:
                change = name, before[name].text, text, span or before[name].span
                routes.setdefault(change, []).extend(filter(None, [route_name]))
    return [Setting(*change, names) for change, names in routes.items()]


def changed_expressions(
    old: Config, new: Config, names: Iterable[str], ignored: Container[str]
) -> Iterator[Setting]:
    """Those of these settings whose expanded values differ in more than white space."""
    for name in {name.lower(): name for name in names}.values():
        before, after = (" ".join(known_value(config, name).split()) or None for config in (old, new))
        if before != after and name.lower() not in ignored:
            edited = edited_line(old, new, name)
            yield Setting(name, before, after, edited and edited[1].span, [])


def known_value(config: Config, name: str) -> str:
    """The setting's expanded value or, if its macros cannot be expanded here, its text."""
    try:
        return config.get(name)
    except ConfigError:
        return config.raw(name) or ""


def edited_line(old: Config, new: Config, name: str) -> tuple[bool, Definition] | None:
    """Find the site's assignment that makes a setting differ, or None if there is none.

    It may assign a macro that the setting uses. It is returned after a flag that is true if it is in the new
    configuration, and false if it is only in the old one.
    """
    pending = [name.lower()]
    for each in pending:
        if (old.raw(each) or "").split() != (new.raw(each) or "").split():
            for config in new, old:
                if (definition := config.definition(each)) and not is_stock(definition.span):
                    return config is new, definition
        used = (macro.body.partition(",")[0].lower() for macro in find_macros(new.raw(each) or ""))
        pending += [other for other in used if other not in pending]
    return None


def untried_routes(old: Router, new: Router, taken: Container[str | None]) -> Iterator[str]:
    """Yield the names of the new or edited routes that are not in `taken`, so that no job tested them."""
    texts = {route.name.lower(): route.transform.source.text for route in old.routes}
    for route in new.routes:
        if route.name not in taken and texts.get(route.name.lower()) != route.transform.source.text:
            yield route.name


def _of_router(router: Router) -> dict[str, _Value]:
    config = router.config
    return {name: _Value(config.get(name) or None, config.value_span(name)) for name in _OF_THE_ROUTER}


def _of_route(router: Router, route: Route) -> dict[str, _Value]:
    numbers = {
        "MaxJobs": route.max_jobs,
        "MaxIdleJobs": route.max_idle_jobs,
        "FailureRateThreshold": route.failure_rate_threshold,
    }
    conditions = {
        "JobFailureTest": route.failure_test,
        "JobShouldBeSandboxed": route.sandboxed,
        "EditJobInPlace": route.edit_in_place,
        "UseSharedX509UserProxy": route.use_shared_proxy,
        "SharedX509UserProxy": route.shared_proxy,
        "SendIDTokens": route.send_idtokens,
    }
    texts: dict[str, str | None] = {name: str(number) for name, number in numbers.items()}
    texts |= {name: unparse(each.node, old=True) if each else None for name, each in conditions.items()}
    return {name: _Value(text, _place(router, route, name)) for name, text in texts.items()}


def _place(router: Router, route: Route, name: str) -> Span | None:
    """Where a route's setting is given: in the route, or else in a macro of the site's."""
    statements = walk(route.transform.statements)
    own = [s.span for s in statements if isinstance(s, Assignment) and s.name.text.lower() == name.lower()]
    config = router.config
    span = own[-1] if own else config.value_span(name) or config.value_span(DEFAULT_LIMITS.get(name, name))
    return None if span is None or is_stock(span) else span
