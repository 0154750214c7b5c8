"""Rules for values that are replaced before anything reads them, or are set too late."""

import re
from collections.abc import Iterator

from shunter.analysis.dataflow import always_precedes, precedes
from shunter.analysis.def_use import ATTRIBUTE, POST, PRE, SETTERS, Step, attribute
from shunter.classad.analysis.types import Type
from shunter.classad.syntax.nodes import ELVIS, Binary, Reference, unwrap
from shunter.config.syntax import logical_lines
from shunter.diagnostics import Finding, Fix, Severity, warning
from shunter.lint.edits import end_of, replaced, together, wrapped
from shunter.lint.site import Site
from shunter.lint.vocabulary import ROUTE_SETTINGS, STOCK_VARIABLES
from shunter.routing.route import Route
from shunter.text import listing
from shunter.transform.statements import Move

_CONDITION = re.compile(r"requirements\s+[^\s=@:]", re.IGNORECASE)
# The attributes that a stock transform reads, each with the one that it works out from it.
_STOCK_INPUTS = {
    "my.maxmemory": "my.requestmemory",
    "my.maxwalltime": "my.batchruntime",
    "my.xcount": "my.requestcpus",
    "my.queue": "my.batchqueue",
    "my.default_cerequirements": "my.cerequirements",
}
# condor_submit gives every job these.
_IN_EVERY_JOB = ("my.requestcpus", "my.requestmemory", "my.requestdisk", "my.requirements")
_PREFERRED = {
    "default_queue": "my.batchqueue",
    "default_xcount": "my.xcount",
    "default_maxmemory": "my.maxmemory",
    "default_maxwalltime": "my.maxwalltime",
}
_NEEDED_TO_RUN = (
    "Cmd",
    "Iwd",
    "Owner",
    "Requirements",
    "RequestCpus",
    "RequestGPUs",
    "JobUniverse",
    "GridResource",
)
_SET_BY_ROUTER = ("my.routename", "my.routedby", "my.routedfromjobid")


def dead_writes(site: Site) -> Iterator[Finding]:
    """Report an assignment that has no effect, as when its value is overwritten unread or is set too late."""
    for step in site.steps:
        if not step.key or step.keyword == "RENAME" or "$" in step.key:
            continue
        if (
            not site.routes
            and (found := site.flow.overwrites(step, None)).is_certain
            and found.replacers[-1].transform is step.transform
        ):
            yield _dead_write(site, step, found.replacers[-1])
        routes = site.routes_of(step)
        replacers: list[Step] = []
        for route in routes:
            if (replacer := _replacer(site, step, route)) is None:
                break
            replacers.append(replacer)
        if routes and len(replacers) == len(routes):
            yield _dead_write(site, step, replacers[0])
        elif (
            finding := _too_late(site, step)
            or _needless_default(site, step)
            or _outranked(site, step)
            or _undone_later(site, step)
            or _replaced_by_router(site, step)
        ):
            yield finding


def replaced_conditions(site: Site) -> Iterator[Finding]:
    """Report a REQUIREMENTS line that a later one in the same transform replaces."""
    for step in site.steps:
        if step.subject is not step.transform.requirements:
            continue
        for line in logical_lines(step.transform.source):
            span = line.span(0, len(step.keyword))
            is_above = span.file == step.span.file and step.transform.span.line < span.line < step.span.line
            if is_above and _CONDITION.match(line.text) and end_of(line).line < step.span.line:
                yield warning(
                    "dead-write",
                    f"only the last REQUIREMENTS of {step.owner} counts, even under an `if`",
                    span,
                    "join the conditions with `&&` or `||`",
                    related=((step.span, "this replaces it"),),
                )


def _replacer(site: Site, step: Step, route: Route) -> Step | None:
    overwrites = site.flow.overwrites(step, route.transform)
    if overwrites.is_certain:
        return overwrites.replacers[-1]
    # The stock transforms spare a value only where the job brought one, which is of no use to a site.
    stock = {each.subject: each for each in overwrites.replacers if not site.is_own(each)}
    is_from_job = step.reads(step.key) or step.reads(attribute("orig_" + step.name.text))
    if (
        not stock
        or is_from_job
        or any(step.key in (use.key for use in each.uses) for each in _tests(site, step))
    ):
        return None
    name = step.key.removeprefix(ATTRIBUTE)
    changing = (each for each in site.events(route) if len(set(each.changes.get(name, ()))) > 1)
    return next((stock[event.subject] for event in changing if event.subject in stock), None)


def _tests(site: Site, step: Step) -> Iterator[Step]:
    steps = site.stages[step.transform].steps if step.path else ()
    return (each for each in steps if each.keyword in ("IF", "REQUIREMENTS"))


def _dead_write(site: Site, step: Step, replacer: Step) -> Finding:
    name = step.name.text
    verb = "deletes" if replacer.removes(step.key) else "replaces"
    who = "a later line" if replacer.transform is step.transform else site.describe(replacer)
    help, fix = _remedy(site, step, replacer)
    # A default that every route happens to override is there for the next route.
    is_default = step.phase == PRE and replacer.route is not None
    return Finding(
        "dead-write",
        "note" if is_default else "warning",
        f"{who} {verb} this value of {name} before anything reads it",
        step.name.span(),
        help=help,
        related=(
            (replacer.span, f"this {verb} it"),
            *(
                ()
                if site.is_own(replacer) and replacer.transform is step.transform
                else site.listing_of(step)
            ),
        ),
        fix=fix,
    )


def _remedy(site: Site, step: Step, replacer: Step) -> tuple[str, Fix | None]:
    if replacer.transform is step.transform or replacer.route:
        return "remove one of the two", None
    steps = site.stages[replacer.transform].steps
    while replacer.keyword == "COPY" and replacer.uses:
        origins = [each for each in steps if each.key == replacer.uses[0].key and precedes(each, replacer)]
        if not origins:
            break
        replacer = origins[-1]
    kind = "post-route transform" if replacer.phase == POST else "transform"
    later = f"set it in a {kind} listed after {replacer.transform.name}"
    source = _preferred_input(replacer)
    if source and site.flow.writers(attribute(source), step.route):
        return f"remove this line: the value comes from {source}, which is set already", None
    if source:
        line, fix = _redirected(site, step, source)
        return f"write `{line}`, or {later}" if fix else f"set {source} instead, or {later}", fix
    inputs = [use.name.text for use in replacer.uses if use.key in STOCK_VARIABLES]
    inputs += ["default_CERequirements"] * (step.key == "my.cerequirements")
    return f"set {inputs[0]} instead, or {later}" if inputs else later, None


def _preferred_input(replacer: Step) -> str | None:
    """The `x` in `EVALSET a x ?: ...`."""
    match replacer.value.tree and unwrap(replacer.value.tree):
        case Binary(op, Reference(name, None) as left) if op == ELVIS and not replacer.value.holds_macro(
            left
        ):
            return name
    return None


def _redirected(site: Site, step: Step, name: str) -> tuple[str, Fix | None]:
    if step.keyword not in SETTERS or step.value.tree is None:
        return "", None
    keyword = "EVALSET" if step.value.references and step.keyword == "SET" else step.keyword
    if keyword == "DEFAULT" and step.value.references:
        return "", None
    text = step.value.source.text
    fixes = [replaced(step.keyword_text, keyword)] if keyword != step.keyword else []
    fixes.append(replaced(step.name, name))
    if Type.REAL in site.formula_at(step).type():
        text = f"int({text})"
        fixes.append(wrapped(step.value.source, "int(", ")"))
    is_usable = not any(each.prefix == "target" for each in step.value.references)
    return f"{keyword} {name} {text}", together(*fixes) if is_usable else None


def _too_late(site: Site, step: Step) -> Finding | None:
    """The finding for a variable that the router or the stock transforms have already read."""
    name = step.name.text
    is_input = step.key in _STOCK_INPUTS and step.phase == POST and bool(site.routes)
    if (
        (step.key.startswith(ATTRIBUTE) and not is_input)
        or site.flow.later_readers(step)
        or site.flow.is_read_indirectly(step.key)
    ):
        return None
    if step.key in ROUTE_SETTINGS and (step.route is None or step.keyword == "EVALMACRO"):
        message = f"{name} is fixed when a route is loaded, so this line does not change it"
        help = f"write `{name} = ...` in the route" + ", or `SET GridResource ...`" * (
            step.key == "gridresource"
        )
        return warning("dead-write", message, step.name.span(), help)
    readers = site.flow.readers(step.key, step.route)
    readers = [each for each in readers if not site.is_own(each)] if is_input else readers
    # A route's variable of the site's own, which a pre-route transform has used.
    is_own = step.route is not None and all(each.phase == PRE and each.keyword != "=" for each in readers)
    if not readers or not (is_input or is_own or step.key in STOCK_VARIABLES):
        return None
    if is_input and any(map(site.is_own, site.flow.writers(_STOCK_INPUTS[step.key]))):
        return None
    message = f"{site.describe(readers[-1])} has already read {name}"
    help = (
        f"make {readers[-1].transform.name} a post-route transform"
        if is_own
        else "set it in the route, or before"
    )
    related = ((readers[-1].span, "it is read here"), *site.listing_of(readers[-1] if is_own else step))
    return warning("dead-write", message, step.name.span(), help, related=related)


def _replaced_by_router(site: Site, step: Step) -> Finding | None:
    """The finding for an attribute that ties a routed job to its source, which the router sets last."""
    if step.key not in _SET_BY_ROUTER or site.flow.is_read(step.key, step.route):
        return None
    if step.value.constant == step.transform.name or any(each.edit_in_place for each in site.routes_of(step)):
        return None
    message = f"the router replaces this value of {step.name.text} after the last transform"
    return warning("dead-write", message, step.name.span(), "use another attribute")


def _needless_default(site: Site, step: Step) -> Finding | None:
    """The finding for a DEFAULT of an attribute that is always there by then."""
    if step.keyword != "DEFAULT" or site.flow.removers(step.key, step.route):
        return None
    name = step.name.text
    earlier = [each for each in site.flow.earlier_writers(step.key, step) if each.key]
    always = [each for each in earlier if always_precedes(each, step) and each.keyword in SETTERS]
    # The stock transforms give these a value on every path.
    stock = [each for each in earlier if not site.is_own(each) and step.key in _STOCK_INPUTS.values()]
    if setter := next(iter(always[-1:] + stock[-1:]), None):
        return _already_set(site, step, setter)
    if step.key in _IN_EVERY_JOB:
        message = f"condor_submit gives every job {name}, so this default never applies"
        severity: Severity = "warning" if name.lower() in site.samples.in_every_job else "note"
        return Finding("dead-write", severity, message, step.keyword_text.span(), help="use SET or EVALSET")
    return None


def _already_set(site: Site, step: Step, setter: Step) -> Finding:
    message = f"{site.describe(setter)} has already set {step.name.text}, so this default never applies"
    related = ((setter.span, "it is set here"), *site.listing_of(step))
    help = "use SET, or give the default earlier"
    return warning("dead-write", message, step.keyword_text.span(), help, related=related)


def _undone_later(site: Site, step: Step) -> Finding | None:
    """The finding for a change to the job's BatchRuntime, which a stock transform keeps for only
    some jobs.
    """
    if step.key != "my.batchruntime" or step.keyword != "EVALSET" or not step.reads(step.key):
        return None
    later = [each for each in site.flow.later_writers(step.key, step) if not site.is_own(each)]
    inputs = site.flow.writers("my.maxwalltime", step.route) + site.flow.removers(
        "my.maxwalltime", step.route
    )
    if not later or any(map(site.is_own, inputs)):
        return None
    return warning(
        "dead-write",
        f"{site.describe(later[0])} replaces this, unless the job has BatchRuntime and no maxWallTime",
        step.name.span(),
        f"do this in a post-route transform listed after {later[0].transform.name}",
        related=((later[0].span, "this replaces it"), *site.listing_of(step)),
    )


def harmful_moves(site: Site) -> Iterator[Finding]:
    """Report a COPY, RENAME or DELETE that removes an attribute needed to run the job, such as Cmd.

    Swapped arguments, a wildcard outside `/.../`, and one target name for many matches are reported too.
    """
    for step in site.steps:
        if not isinstance(move := step.subject, Move):
            continue
        name, target = move.name.text, move.target.text
        lost = [
            each
            for each in _NEEDED_TO_RUN
            if step.removes(attribute(each))
            and not any(map(site.is_own, site.flow.later_writers(attribute(each), step)))
            if step.pattern or each in _NEEDED_TO_RUN[:3]
        ]
        if len(lost) > 1 or (lost and lost[0] in _NEEDED_TO_RUN[:3]):
            message, help = f"this takes {listing(lost)} from the job", "anchor the pattern, and name less"
            help = help if step.pattern else "use COPY, or remove this line"
        elif not step.pattern and re.search(r"[*?^]", name):
            message, help = (
                f"`{name}` is taken for one name, which no job has",
                "write a pattern, as in `/^Name.*/`",
            )
        elif (
            step.pattern
            and target
            and not re.search(r"\\\d", target)
            and re.search(r"\$\d|\.[*+]|\(", name + target)
        ):
            message, help = (
                f"every match gets the one name `{target}`",
                r"write `\0` for the match, or `\1` for a group",
            )
        elif (
            not step.pattern
            and target
            and site.is_supplied(target)
            and not site.is_known(name)
            and _is_saved_name(name, target)
        ):
            message, help = (
                f"{move.keyword} takes the existing name first, and nothing sets {name}",
                "swap the two",
            )
        else:
            continue
        yield warning("bad-value", message, move.name.span(), help)


def _is_saved_name(name: str, original: str) -> bool:
    return (
        re.fullmatch(rf"(?i)(orig|original|old|saved|prev|submitted)_?{re.escape(original)}", name)
        is not None
    )


def _outranked(site: Site, step: Step) -> Finding | None:
    """The finding for a value that a stock transform passes over, because it prefers another."""
    if step.key == "my.env" and site.routes and site.flow.later_writers("my.environment", step):
        message = "a job that has Environment, as every routed job does, ignores Env"
        return warning("dead-write", message, step.name.span(), "set default_pilot_job_env")
    preferred = site.flow.writers(_PREFERRED.get(step.key, ""), step.route) if step.route else []
    preferred = [each for each in preferred if str(each.value.constant) != step.value.source.text]
    if winner := next(
        (
            each
            for each in preferred
            if each.route and each.keyword != "DEFAULT" and not each.path and each.value.constant
        ),
        None,
    ):
        message = (
            f"{step.name.text} is used only for jobs with no {winner.name.text}, which this route always sets"
        )
        related = ((winner.span, "it is set here"),)
        return warning("dead-write", message, step.name.span(), "remove one of the two", related=related)
    return None
