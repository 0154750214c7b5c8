"""Work out which old routes HTCondor used, under which names and in which order."""

import re
from collections.abc import Iterator
from itertools import count

from shunter.classad.universes import GRID
from shunter.classad.values import is_true
from shunter.config.table import Config, Definition
from shunter.config.text import SourceText
from shunter.convert import stock
from shunter.convert.comments import HEAD
from shunter.convert.entries import DEFAULTS, ENTRIES, MERGE, EntryReader, OldEntry, builds_on_unseen, is_old
from shunter.convert.macros import MacroMasker
from shunter.convert.order import HashOrder
from shunter.convert.printing import strings_of
from shunter.convert.report import ConversionLog
from shunter.convert.routes import CeRouteBody, RouteBody
from shunter.diagnostics import Span
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.routing.table import (
    OLD_SWITCH,
    POST_NAMES,
    PRE_NAMES,
    ROUTE_NAMES,
    ROUTE_PREFIX,
    listed_at,
    listed_routes,
)
from shunter.transform.statements import Assignment, Transform

_WHOLE_INPUT = "if other files define routes, convert the whole folder or its `-summary`"
_USABLE_NAME = re.compile(r"(?!names$)\w+(\.\w+)*", re.ASCII | re.IGNORECASE)


class OldRoute:
    """A route converted from the old syntax. `name` is its new name, and `old_name` was its RouteName.

    `unused` says why HTCondor never used the route, and is empty if it did.
    """

    def __init__(self, old_name: str, entry: OldEntry, lines: list[str], kept: list[str]) -> None:
        self.name = self.old_name = old_name
        self.entry = entry
        self.lines = lines
        self.kept = kept
        self.is_grid = False
        self.unused = entry.unused
        self.heading = entry.comments.get(HEAD, [])

    @property
    def span(self) -> Span:
        """Where the route's name is written, or else where it starts."""
        name = self.entry.ad.get("name")
        return name.span if name else self.entry.span


class OldTable:
    """The old route table, converted.

    `routes` are all the old routes, as written. `names` is the new JOB_ROUTER_ROUTE_NAMES, and `others` are
    the routes on it that were transforms already.
    """

    def __init__(
        self, config: Config, reader: EntryReader, macros: MacroMasker, report: ConversionLog, is_ce: bool
    ) -> None:
        self.routes: list[OldRoute] = []
        self.others: list[Definition] = []
        self._config = config
        self._reader = reader
        self._macros = macros
        self._report = report
        self._is_ce = is_ce
        self._had_defaults = False
        self._used: dict[str, OldRoute] = {}
        self._hashed = HashOrder()
        self._listed = listed_routes(config)
        self._settings = {name.lower(): (name, each) for name, each in _route_settings(config)}
        self._read_entries()
        self._read_settings()
        order = self._order()
        self._give_names()
        self.names = [each if isinstance(each, str) else each.name for each in order]
        self.is_hashed = not self._listed and order != [route for route in self.routes if not route.unused]
        for route in self.routes:
            if route.unused:
                message = f"HTCondor did not use route {route.name}: {route.unused}"
                report.warn(
                    "unused-route", message, route.span, f"it is converted, but left out of {ROUTE_NAMES}"
                )

    def _read_entries(self) -> None:
        entries = list(self._reader.routes())
        if not entries:
            return
        defaults = self._defaults()
        self._report_surroundings()
        is_off = not self._config.boolean(OLD_SWITCH, True)
        for entry in entries:
            if is_off and any(self._config.definition(ROUTE_PREFIX + name) for name in self._listed):
                entry = entry._replace(unused=f"{OLD_SWITCH} is false")
            if entry.transform:
                self._add(_passed_through(entry, entry.transform), overrides=True)
                continue
            for base in defaults:
                entry = entry.over(base)
            with self._report.collecting_errors():
                self._read_entry(entry)
        if is_off and self._used:
            message = f"{OLD_SWITCH} is false, so no route was in use; the output lists them all"
            self._report.warn("changed-value", message, self._config.value_span(OLD_SWITCH))

    def _read_entry(self, entry: OldEntry) -> None:
        body = self._body(entry, is_setting=False)
        name = body.fixed_value("name", "it names a setting") if "name" in entry.ad else None
        route = self._route(name.strip() if isinstance(name, str) else entry.label, entry, body)
        key = "overrideroutingentry"
        self._add(route, key not in entry.ad or is_true(body.fixed_value(key, "it picks the route")))

    def _report_surroundings(self) -> None:
        config = self._config
        for setting in (ENTRIES, ROUTE_NAMES):
            if (definition := config.definition(setting)) and builds_on_unseen(definition):
                message = f"this adds to an earlier {setting}, whose routes are missing from the new list"
                self._report.warn("partial-input", message, definition.span, _WHOLE_INPUT)
        for setting in (PRE_NAMES, POST_NAMES):
            for name in config.names(setting):
                if not (self._is_ce and name.lower() in stock.TRANSFORMS):
                    message = f"transform {name} did not run for the old routes, and will run for the new"
                    self._report.warn("changed-value", message, listed_at(config, setting, name))

    def _defaults(self) -> list[OldEntry]:
        """The ads of JOB_ROUTER_DEFAULTS that HTCondor used, the one that wins first."""
        entries = self._reader.defaults()
        definition = self._config.definition(DEFAULTS)
        is_extended = definition is None or builds_on_unseen(definition)
        self._had_defaults = self._is_ce and (is_extended or stock.GENERATED.lower() in self._macros.met)
        if self._is_ce and not self._had_defaults:
            message = (
                "these defaults replaced the CE's own, but its stock transforms will now run on every route"
            )
            help = "if this router is not a CE's, convert with `--no-defaults`"
            self._report.warn("stock-transforms", message, self._config.value_span(DEFAULTS), help)
        if not self._config.boolean(MERGE, self._is_ce):
            read = 0 if self._had_defaults else 1
            for entry in entries[read:]:
                message = f"HTCondor ignored this ad, since {MERGE} is not set; it is left out"
                self._report.warn("no-effect", message, entry.span)
            del entries[read:]
        return entries[::-1]

    def _body(self, entry: OldEntry, is_setting: bool) -> RouteBody:
        if not self._is_ce:
            return RouteBody(entry, self._macros, self._report)
        had_defaults = self._had_defaults and not is_setting
        return CeRouteBody(
            entry, self._macros, self._report, had_defaults=had_defaults, had_transforms=is_setting
        )

    def _route(self, name: str, entry: OldEntry, body: RouteBody) -> OldRoute:
        route = OldRoute(name, entry, body.lines(), body.kept)
        route.is_grid = body.universe == GRID
        config = self._config
        if route.is_grid and "gridresource" not in entry.ad and not config.get("GridResource"):
            route.unused = "it is a grid route with no `GridResource`"
        elif "requirements" not in entry.ad and not config.get(SOURCE_CONSTRAINT):
            route.unused = f"it has no `Requirements`, and {SOURCE_CONSTRAINT} is not set"
        return route

    def _add(self, route: OldRoute, overrides: bool) -> None:
        self.routes.append(route)
        earlier = self._used.get(key := route.old_name.lower())
        if route.unused:
            return
        if earlier and not overrides:
            route.unused = f"the route at {earlier.span} has the same name"
            return
        if earlier:
            earlier.unused = f"the route at {route.span} has the same name"
            self._hashed.remove(earlier.old_name)
        self._used[key] = route
        self._hashed.add(route.old_name)

    def _read_settings(self) -> None:
        """Read the JOB_ROUTER_ROUTE_ settings. A listed one replaces an entry of the same name."""
        listed = {name.lower(): name for name in self._listed}
        for key, (name, definition) in self._settings.items():
            route = None
            with self._report.collecting_errors():
                if entry := self._reader.single(definition):
                    route = self._route(listed.get(key, name), entry, self._body(entry, is_setting=True))
                    self.routes.append(route)
            if key not in listed or (route and route.unused):
                if route:
                    route.unused = route.unused or "it is not listed"
                continue
            if replaced := self._used.pop(key, None):
                replaced.unused = f"{definition.name} replaces it"
            if route:
                self._used[key] = route
            else:
                self.others.append(definition)

    def _order(self) -> list[OldRoute | str]:
        if not self._listed:
            return [self._used[name.lower()] for name in self._hashed.names()]
        in_use = set(self.others)
        others = {key for key, (_, definition) in self._settings.items() if definition in in_use}
        old_names = {route.old_name.lower() for route in self.routes}
        order: list[OldRoute | str] = []
        for name in self._listed:
            if name.lower() in self._used or name.lower() in others:
                order.append(self._used.get(name.lower(), name))
            elif self.routes and name.lower() not in old_names:
                message = f"route {name} is listed but not defined, so it is left out of the new list"
                span = listed_at(self._config, ROUTE_NAMES, name)
                self._report.warn("listed-undefined", message, span, _WHOLE_INPUT)
        listed = {name.lower() for name in self._listed}
        for key, route in self._used.items():
            if key not in listed:
                route.unused = "it is not listed"
        return order

    def _give_names(self) -> None:
        """Give each route a unique valid name. Routes in use, and names that can stay, come first."""
        written = {key for key, (_, each) in self._settings.items() if not is_old(each)}
        taken = written & {name.lower() for name in self._listed}
        numbered = list(enumerate(self.routes, 1))
        numbered.sort(key=lambda pair: (bool(pair[1].unused), not _USABLE_NAME.fullmatch(pair[1].old_name)))
        candidates: dict[str, Iterator[str]] = {}
        for number, route in numbered:
            base = self._base_name(route, number)
            route.name = next(
                name
                for name in candidates.setdefault(base, _numbered(base))
                if name.lower() not in taken and not (route.unused and name.lower() in written)
            )
            taken.add(route.name.lower())
            if route.name != route.old_name and not route.unused:
                message = (
                    f'route "{route.old_name}" is now {route.name}, which changes `RouteName` in its jobs'
                )
                self._report.warn("renamed-route", message, route.span, "update whatever reads `RouteName`")

    def _base_name(self, route: OldRoute, number: int) -> str:
        base = route.old_name
        if base == route.entry.label:
            resource = route.entry.ad.get("gridresource")
            base = " ".join(strings_of(resource.node)) if resource and route.is_grid else ""
            base = self._macros.text_of(SourceText.of(base, ""))
        if not _USABLE_NAME.fullmatch(base):
            base = re.sub(r"(?a)\W+", "_", base).strip("_")
        return base if _USABLE_NAME.fullmatch(base) else f"Route{number}"


def _numbered(base: str) -> Iterator[str]:
    yield base
    yield from (f"{base}_{copy}" for copy in count(2))


def _route_settings(config: Config) -> Iterator[tuple[str, Definition]]:
    for definition in config.definitions():
        found = re.fullmatch(rf"(?i)(?:{config.subsystem}\.)?{ROUTE_PREFIX}(?!NAMES$)(.+)", definition.name)
        if found and definition.value.size and config.definition(ROUTE_PREFIX + found[1]) is definition:
            yield found[1], definition


def _passed_through(entry: OldEntry, transform: Transform) -> OldRoute:
    """An entry that is a transform already. With no NAME, HTCondor called it by its GridResource."""
    assigned = {s.name.text.lower(): s.value.text for s in transform.statements if isinstance(s, Assignment)}
    name = (
        transform.declared_name.text
        if transform.declared_name
        else assigned.get("gridresource", "").strip('"')
    )
    lines = [line.strip() for line in transform.source.text.split("\n")]
    return OldRoute(
        name, entry, [line for line in lines if line and not re.match(r"(?i)name\s+[^=]", line)], []
    )
