"""Rules for JOB_ROUTER_ENTRIES and its relatives, which HTCondor no longer reads."""

import os
import re
from collections.abc import Iterator

from shunter.config.files import read_source
from shunter.config.syntax import scan
from shunter.config.table import Definition
from shunter.diagnostics import Code, Edit, Finding, Fix, ShunterError, Span, warning
from shunter.lint.edits import end_of, lines_of
from shunter.lint.site import Site
from shunter.routing.table import OLD_SETTINGS, ROUTE_NAMES, ROUTE_PREFIX
from shunter.text import listing

_ENTRIES = "JOB_ROUTER_ENTRIES"
_RELATIVES = (*OLD_SETTINGS, "JOB_ROUTER_DEFAULTS")
_PACKAGED_DEFAULTS = "$(JOB_ROUTER_DEFAULTS_GENERATED)"
_NAME = re.compile(r'\bname\s*=\s*"([^"]*)"', re.IGNORECASE)


def old_spans(site: Site) -> dict[Span, str]:
    """Map the position of each old-syntax setting in use, such as JOB_ROUTER_ENTRIES, to its name."""
    found = filter(None, map(site.config.definition, _RELATIVES))
    return {each.span: each.name for each in found if each.value.size}


def routes_only_in_old_entries(site: Site) -> list[str]:
    """Return the names in JOB_ROUTER_ROUTE_NAMES that only the old-syntax JOB_ROUTER_ENTRIES defines."""
    old = {name.lower() for name in _NAME.findall(site.config.raw(_ENTRIES) or "")}
    listed = site.config.names(ROUTE_NAMES) if old else []
    return [
        name for name in listed if name.lower() in old and not site.config.is_defined(ROUTE_PREFIX + name)
    ]


def old_settings(site: Site) -> Iterator[Finding]:
    """Report JOB_ROUTER_ENTRIES, JOB_ROUTER_DEFAULTS and the other old-syntax settings, in one finding."""
    spans = old_spans(site)
    # The packaged file of a CE 24 or 25 still has this line, which holds no rule of the site's.
    packaged = [each.span for each in site.definitions if each.written.text.upper() == _PACKAGED_DEFAULTS]
    own = [span for span in spans if span not in site.stock and span not in packaged]
    loaded = [each for each in site.router.findings if each.rule == "old-syntax" and each.span in spans]
    if loaded and loaded[0].code is Code.OLD_ROUTES_IN_USE:
        finding = next((each for each in loaded if each.span in own), loaded[0])
    elif loaded:
        finding = next((each for each in loaded if each.span in own), loaded[0])
        names = [route.name for route in site.routes]
        fate = f"jobs go to {listing(names)}" if names else "no job is routed"
        finding = finding._replace(notes=(f"its routes are not used: {fate}",))
        if stranded := routes_only_in_old_entries(site):
            note = f"{ROUTE_NAMES} lists {listing(stranded)}, which nothing else defines"
            finding = finding._replace(severity="error", notes=(*finding.notes, note))
        elif not own and site.routes:
            finding = finding._replace(severity="note")
    elif own:
        help = "move its rules into a pre-route or post-route transform"
        finding = warning("old-syntax", f"HTCondor ignores {spans[own[0]]}", own[0], help)
    else:
        return
    entries = site.config.definition(_ENTRIES)
    yield finding._replace(
        related=tuple((span, "this is ignored too") for span in own if span != finding.span),
        fix=_converted_in_place(site, entries) if entries and own == [entries.span] else None,
    )


def _converted_in_place(site: Site, entries: Definition) -> Fix | None:
    """A fix that converts the entries, if they are all of the site's routes and convert with no warning."""
    from shunter.convert.conversion import convert, read_old_config

    file, first = entries.span[:2]
    own = {each.name.upper() for each in site.definitions}
    has_new_routes = any(name.startswith(ROUTE_PREFIX) for name in own - {ROUTE_NAMES})
    if has_new_routes or (entries.previous and entries.previous.value.size) or not os.path.isfile(file):
        return None
    try:
        conversion = convert(read_old_config([file], sources=site.config.sources))
    except ShunterError:
        return None
    if any(each.severity != "note" for each in conversion.findings):
        return None
    if ROUTE_NAMES in own and site.config.names(ROUTE_NAMES) != conversion.names:
        return None
    line = next(
        each for each in scan(read_source(site.config.sources, file, [])) if each.text.span().line == first
    )
    last = end_of(line.last if entries.is_block else line.text).line
    old = enumerate(lines_of(site.config.sources.reread(file))[first - 1 : last], first)
    # The first paragraph tells how to install the text as a file of its own.
    new = conversion.text.partition("\n\n")[2]
    return Fix(
        tuple(Edit(Span(file, number, 1, len(text) + 1), new * (number == first)) for number, text in old)
    )
