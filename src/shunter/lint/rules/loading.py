"""Add the cause, the consequence and a repair to the findings that loading the configuration gave."""

import re
from collections.abc import Iterator

from shunter.config.syntax import logical_lines
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Finding
from shunter.lint.edits import end_of, replaced, wrapped
from shunter.lint.rules.expressions.maps import at_definition
from shunter.lint.rules.old_syntax import old_spans
from shunter.lint.site import Site
from shunter.lint.value_hints import find_hint
from shunter.routing.route import SETTINGS, Route
from shunter.routing.table import ROUTE_NAMES
from shunter.text import closest, listing
from shunter.transform.parser import KEYWORDS
from shunter.transform.statements import Transform

_SYNTAX_RULES = ("route-dropped", "bad-statement", "statement-dropped")
_STATEMENT = re.compile(
    r"(?i)(?:requirements\s+|(?:set|default|evalset|evalmacro)\s+([^\s=,]+)\s*[=,]?\s*)(?=\S)"
)


def loader_findings(site: Site) -> Iterator[Finding]:
    """Report the faults found while loading the configuration, with their causes and consequences added.

    `listed-undefined` and the settings in the old syntax are left to their own rules.
    """
    table = site.router.table
    owners = {
        (line.span().file, number): transform
        for transform in site.stages
        if transform.findings or transform in table.dropped or not transform.requirements
        for line in logical_lines(transform.source)
        for number in range(line.span().line, end_of(line).line + 1)
    }
    old = old_spans(site)
    faults: dict[Transform, list[Finding]] = {}
    for finding in site.findings:
        owner = owners.get(finding.span[:2]) if finding.span else None
        if owner and finding.rule in _SYNTAX_RULES:
            faults.setdefault(owner, []).append(finding)
        elif owner and finding.rule == "requirements-equals":
            yield finding._replace(notes=_never_reached(site, owner))
        elif finding.rule == "pasted-characters" and (route := _route_dropped_by(site, finding)):
            yield finding._replace(notes=_consequence(site, route))
        elif finding.rule == "listed-undefined" or (finding.rule == "old-syntax" and finding.span in old):
            continue
        elif finding.span in site.stock and finding.severity == "warning":
            yield finding._replace(severity="note")
        else:
            yield at_definition(site, finding)
    for transform, findings in faults.items():
        yield from _explained(site, transform, findings)
    # The loader leaves these to each job, so they don't make it refuse the configuration.
    for stage in site.stages.values():
        yield from (finding._replace(severity="warning") for finding in stage.findings)


def _route_dropped_by(site: Site, finding: Finding) -> Transform | None:
    """The route that HTCondor drops for an unusual space, as it does for one in an indent or a condition."""
    at = finding.span
    step = site.step_at(at) if at and finding.code is Code.ODD_SPACE else None
    is_fatal = at and step and (at.column < step.span.column or step.keyword == "REQUIREMENTS")
    return step.route if step and is_fatal else None


def _never_reached(site: Site, transform: Transform) -> tuple[str, ...]:
    transforms = [route.transform for route in site.routes]
    if transform.requirements or transform not in transforms or site.router.table.round_robin:
        return ()
    later = [each.name for each in transforms[transforms.index(transform) + 1 :]]
    if not later:
        return ()
    return (
        f"route {later[0]} is never reached"
        if len(later) == 1
        else f"routes {listing(later)} are never reached",
    )


def fallback_routes(site: Site, name: str) -> str:
    """Return a phrase for a message that says which later routes get the jobs if route `name` is skipped."""
    names = [each.lower() for each in site.config.names(ROUTE_NAMES)]
    later = set(names[names.index(name.lower()) + 1 :] if name.lower() in names else names)
    routes: list[Route] = []
    for route in site.routes:
        if route.name.lower() in later:
            routes.append(route)
            if route.requirements is None:
                break
    if not routes:
        return "no later route takes its jobs"
    if len(routes) == 1:
        return f"its jobs go to route {routes[0].name}{' if they match it' * bool(routes[0].requirements)}"
    return f"its jobs go to the first that matches of {listing([route.name for route in routes])}"


def _consequence(site: Site, transform: Transform) -> tuple[str, ...]:
    return (f"HTCondor would drop route {transform.name}: {fallback_routes(site, transform.name)}",)


def _explained(site: Site, transform: Transform, findings: list[Finding]) -> Iterator[Finding]:
    findings = [
        each._replace(notes=_consequence(site, transform)) if each.rule == "route-dropped" else each
        for each in findings
    ]
    for line in logical_lines(transform.source):
        first, last = line.span(), end_of(line)
        spans = ((each, each.span) for each in findings if each.span and each.span.file == first.file)
        if found := next((each for each, span in spans if first.line <= span.line <= last.line), None):
            is_unclosed = found.code is Code.MISSING_ENDIF
            yield _with_place_for_endif(transform, line, found) if is_unclosed else _diagnosed(line, found)


def _with_place_for_endif(transform: Transform, opening: SourceText, finding: Finding) -> Finding:
    """Point to where the indentation says that the branch ends."""
    start = last = opening.span()
    for line in logical_lines(transform.source):
        if (span := line.span()).line > start.line:
            if span.column <= start.column and not re.match(r"(?i)el(se|if)\b", line.text):
                break
            last = span
    if last.column <= start.column:
        return finding
    return finding._replace(related=((last, "`endif` seems to belong after this"),))


def _diagnosed(line: SourceText, finding: Finding) -> Finding:
    if found := _STATEMENT.match(line.text):
        hint = find_hint(found[1] or "", line.slice(found.end()), line)
        if hint is None or (not found[1] and "$" in line.text):
            return finding
        rule = "bad-value" if finding.rule == "statement-dropped" or hint.is_in_value else finding.rule
        message, span = f"{finding.message}: {hint.problem}", hint.source.span()
        return finding._replace(rule=rule, message=message, span=span, label="", help=hint.help, fix=hint.fix)
    word = re.match(r"\w+(?=\s+[^\s=])", line.text)
    if word is None or finding.code is not Code.UNKNOWN_KEYWORD:
        return finding
    source = line.slice(*word.span())
    if closest(word[0], SETTINGS, 1) or word[0].lower().startswith("default_"):
        return finding._replace(help=f"write `{word[0]} = ...`", fix=wrapped(source, "", " ="))
    if old := re.fullmatch(r"(?i)(set|eval_?set|copy)_(\w+)", word[0]):
        meant: str | None = f"{old[1].upper().replace('_', '')} {old[2]}"
    else:
        meant = closest(word[0], KEYWORDS, 0.75)
    return (
        finding._replace(help=f"did you mean `{meant}`?", fix=replaced(source, meant)) if meant else finding
    )
