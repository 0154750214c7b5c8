"""Rules for numbers in the wrong unit, and for values that no job or slot has."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import inf, prod

from shunter.analysis.attributes import DATE, DISK, MINUTES, SLOT_ATTRIBUTES, Domain
from shunter.analysis.def_use import CHOICE
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.analysis.inference import alternatives, selected
from shunter.classad.analysis.predicates import HAS_ITEM, MATCHES, own_attributes, predicates
from shunter.classad.syntax.comparisons import COMPARISONS
from shunter.classad.syntax.nodes import ELVIS, Binary, Call, Node, Reference, operands, unwrap
from shunter.config.numbers import to_real
from shunter.diagnostics import Finding, Span, warning
from shunter.lint.formulas import Formula
from shunter.lint.site import Site
from shunter.lint.units import MOMENT, SECONDS, Unit, infer_units, is_core_count, same_unit_parts, unit_of
from shunter.lint.vocabulary import PAST_TIMES
from shunter.text import closest, listing

_ELAPSED = Domain(DATE.type, "seconds", 0)
# Round numbers in a larger unit that nobody would choose in this one, with that unit and its size.
_HOURS = (24, 36, 48, 72, 96, 168)
_ROUND_ELSEWHERE = {
    "minutes": dict.fromkeys(_HOURS, ("hours", 60)),
    "seconds": dict.fromkeys(_HOURS, ("hours", 3600))
    | dict.fromkeys((1440, 2880, 4320, 5760), ("minutes", 60)),
}
# The likely unit of a number that is too small, and of one that is too large, each with its size.
_LIKELY_UNITS = {
    "megabytes": (("gigabytes", 1024), ("kilobytes", 1 / 1024)),
    "kilobytes": (("gigabytes", 1024 * 1024), ("bytes", 1 / 1024)),
    "minutes": (("hours", 60), ("seconds", 1 / 60)),
    "seconds": (("hours", 3600), ("milliseconds", 1 / 1000)),
}
_LEAST_DISK_GIVEN = 100_000
# From these amounts on, a bound is a cap: nobody gives every job at least half a day.
_CAPS = {"minutes": 12 * 60, "seconds": 12 * 3600, "cores": 32, "megabytes": 64_000}
# For each function: the names of bounds that it does not suit, what it does, and the function that does suit.
_OPPOSITE = {
    "max": (
        r"(^|_)(cap|limit|ceiling|max)(_|$)",
        "raises every smaller value to this bound, and caps none",
        "min",
    ),
    "min": (r"(^|_)(floor|min|minimum)(_|$)", "lowers every larger value to this bound", "max"),
}
# By unit, the words by which a name says that it is for large amounts, and for small ones.
_SIZE_WORDS = {
    **dict.fromkeys(("minutes", "seconds"), ("long", "short")),
    "megabytes": (r"(hi|high|big|large)_?mem|^(is_)?(big|large)$", r"(low|small)_?mem|^(is_)?small$"),
    "cores": (r"multi|mcore|wide", r"single|serial"),
}
_ARCHITECTURES = {"arm64": "aarch64", "arm": "aarch64", "amd64": "X86_64", "x64": "X86_64", "x86": "X86_64"}


def implausible_values(site: Site) -> Iterator[Finding]:
    """Report a constant outside the plausible values of the attribute it is assigned to or compared with.

    Often it is in the wrong unit, as in `SET RequestMemory 4`, which is in megabytes.
    """
    for formula in site.formulas:
        if formula.domain and formula.value.tree:
            yield from _given(formula, formula.name, formula.domain, formula.value.tree)
        for node in formula.value.nodes:
            for subject, op, values, _ in predicates(node):
                name, domain = _measure(formula, subject)
                for operand in values if domain and op not in (HAS_ITEM, MATCHES) else ():
                    value = formula.constant(operand)
                    # Small numbers are compared with to ask whether there is a value at all.
                    if domain and (value not in (-1, 0, 1) or domain.values):
                        yield from _judged(formula, name, domain, operand, is_given=False)


def _given(formula: Formula, name: str, domain: Domain, whole: Node) -> Iterator[Finding]:
    """Judge the constants that can become the value: the whole, a fallback, a bound, or an amount
    per core.
    """
    pending = [whole]
    while pending:
        node = unwrap(pending.pop())
        if (value := formula.constant(node)) is not None:
            if node is unwrap(whole) or value not in (0, 1):
                yield from _judged(formula, name, domain, node, is_given=True)
        elif type(node) is Binary and node.op == "*" and domain.unit.endswith("bytes"):
            factors = [
                formula.number(each) for each in operands(node, "*") if not is_core_count(formula, each)
            ]
            amount = prod(each or 0 for each in factors) if factors else 0
            if amount and (problem := implausibility(name, domain, amount, is_given=True)):
                span = formula.value.part(node).span()
                yield warning("implausible-value", problem[0] + " a core", span, problem[1])
        elif type(node) is not Binary or alternatives(node):
            pending += same_unit_parts(node) if not (type(node) is Call and node.name == "sum") else ()


def _measure(formula: Formula, subject: Node) -> tuple[str, Domain | None]:
    """The name and domain of what the subject stands for, looking through fallbacks and division by cores."""
    while True:
        subject = unwrap(subject)
        if type(subject) is Binary and subject.op == "-" and _is_now(formula, subject.left):
            is_elapsed = formula.domain_of(unwrap(subject.right)) is DATE
            return f"`{formula.value.text(subject)}`", _ELAPSED if is_elapsed else None
        if (type(subject) is Binary and subject.op == "/" and is_core_count(formula, subject.right)) or (
            type(subject) is Binary and alternatives(subject)
        ):
            subject = subject.left
        elif type(subject) is Call and subject.name.lower() == "int" and subject.arguments:
            subject = subject.arguments[0]
        else:
            return formula.value.text(subject), formula.domain_of(subject)


def _is_now(formula: Formula, node: Node) -> bool:
    return formula.value.text(unwrap(node)).lower().replace(" ", "") in ("time()", "currenttime")


def _judged(formula: Formula, name: str, domain: Domain, node: Node, is_given: bool) -> Iterator[Finding]:
    value, span = formula.constant(node), formula.value.part(node).span()
    if not isinstance(value, str | int | float) or isinstance(value, bool) or "$$" in str(value):
        return
    if isinstance(value, str) != isinstance((*domain.values, 0)[0], str):
        return
    related = (
        ((formula.step.span, "it is used here"),)
        if formula.step and formula.step.span[:2] != span[:2]
        else ()
    )
    if problem := implausibility(name, domain, value, is_given):
        is_too_long = domain is MINUTES and not isinstance(value, str) and value > (MINUTES.high or 0)
        message, help = problem
        if is_too_long:
            yield warning("implausible-walltime", message, span, help, related=related)
        elif not _is_on_a_sample_slot(formula, name, value):
            yield warning("implausible-value", message, span, help, related=related)


def _is_on_a_sample_slot(formula: Formula, name: str, value: object) -> bool:
    key = name.lower().removeprefix("target.")
    return key in SLOT_ATTRIBUTES and any(
        str(slot.literal(key)).lower() == str(value).lower() for slot in formula.site.samples.slots
    )


def implausibility(name: str, domain: Domain, value: str | float, is_given: bool) -> tuple[str, str] | None:
    """Return a message and a remedy if the value is implausible for `name`, and otherwise None.

    `is_given` is true if the value is assigned to `name`, and false if it is only compared with it.
    """
    unit = domain.unit
    if isinstance(value, str) or domain.values:
        if domain.admits(value):
            return None
        choices = [str(each) for each in domain.values]
        meant = _ARCHITECTURES.get(str(value).lower()) if "X86_64" in choices else None
        meant = meant or (closest(value, choices, 0.7) if isinstance(value, str) else None)
        shown = f'"{value}"' if isinstance(value, str) else value
        return (
            f"{name} is never {shown}",
            f'did you mean "{meant}"?' if meant else f"it is one of {listing(choices)}",
        )
    if not abs(value) < 1e15:
        return None
    if domain is DISK and is_given and (DISK.low or 0) <= value < _LEAST_DISK_GIVEN:
        return f"{name} is in kilobytes, so this is only {value / 1024:.0f} MB", _conversion(
            value, "megabytes", 1024
        )
    if other := _ROUND_ELSEWHERE.get(unit, {}).get(int(value) if value == int(value) else 0):
        return f"{name} is in {unit}, so this is only {value:,} {unit}", _conversion(value, *other)
    if (
        domain.admits(value)
        or (value <= 0 and not (is_given and domain.high))
        or (value == 0 and unit in ("minutes", "seconds"))
    ):
        return None
    if domain is DATE:
        return f"{name} is a date, in {unit}, and this is none", f"for an age, write `time() - {name}`"
    if unit not in _LIKELY_UNITS or value <= 0:
        bounds = f"at least {domain.low}" if domain.high is None else f"from {domain.low} to {domain.high:,}"
        return f"{name} is unlikely to be {value:,}", f"it is {bounds} {unit}".strip()
    is_large = value > (domain.high or value)
    amount = f"only {value:,} {unit}"
    if is_large:
        divisor, larger = {"minutes": (1440, "days"), "seconds": (86400, "days")}.get(
            unit, (1 << 20, "terabytes")
        )
        amount = f"{value / divisor / (1024 if unit == 'kilobytes' else 1):,.0f} {larger}"
    return f"{name} is in {unit}, so this is {amount}", _conversion(value, *_LIKELY_UNITS[unit][is_large])


def _conversion(value: float, unit: str, size: float) -> str:
    return f"if you meant {unit}, write {value * size:.0f}"


def mixed_units(site: Site) -> Iterator[Finding]:
    """Report amounts in different units that are compared, added or stored without a conversion."""
    # As written, a formula shows the units in its macros' names; inlined, those of the attributes in them.
    for formula in (
        each for inlined in site.formulas for each in dict.fromkeys((inlined, inlined.as_written()))
    ):
        units, value = infer_units(formula), formula.value
        if not units or value.tree is None:
            continue
        wanted, found = unit_of(formula.domain), units.get(id(value.tree))
        problems = [problem for node in value.nodes if (problem := _mixed_operands(formula, node, units))]
        if wanted and found and wanted != found and not problems:
            message = f"{formula.name} is in {wanted}, and this is in {found}"
            problems = [(value.tree, message, _how_to_convert(found, wanted))]
        for node, message, help in problems[:1]:
            yield warning("wrong-unit", message, value.part(node).span(), help)


def _mixed_operands(formula: Formula, node: Node, units: dict[int, Unit]) -> tuple[Node, str, str] | None:
    is_comparison = type(node) is Binary and node.op in COMPARISONS
    parts = [
        each for each in (node.children() if is_comparison else same_unit_parts(node)) if id(each) in units
    ]
    if type(node) is Binary and node.op == "-" and _is_now(formula, node.right):
        left = unwrap(node.left)
        if type(left) is Reference and left.name.lower() in PAST_TIMES:
            return (
                node,
                f"{left.name} is in the past, so this is never positive",
                f"write `time() - {left.name}`",
            )
    for one, other in pairwise(parts):
        pair = [units[id(one)], units[id(other)]]
        if type(node) is Binary and node.op in "+-" and pair.count(MOMENT) == 1:
            pair[pair.index(MOMENT)] = SECONDS
        if pair[0] != pair[1]:
            texts = [formula.value.text(unwrap(each)) for each in (one, other)]
            message = f"`{texts[0]}` is in {units[id(one)]}, and `{texts[1]}` is in {units[id(other)]}"
            return node, message, _how_to_convert(*sorted(pair, key=lambda unit: -unit.size))
    return None


def _how_to_convert(given: Unit, wanted: Unit) -> str:
    if given.dimension != wanted.dimension:
        return "for an age, subtract a date from `time()`" if MOMENT in (given, wanted) else ""
    verb, factor = (
        ("multiply", given.size / wanted.size)
        if given.size > wanted.size
        else ("divide", wanted.size / given.size)
    )
    return f"{verb} {given} by {factor:,.0f} to get {wanted}"


def reversed_bounds(site: Site) -> Iterator[Finding]:
    """Report a limit that works in the wrong direction, such as `max()` used to cap a value.

    This includes `min()` used to set a minimum, and a test that every job passes, such as `(xcount ?: 1) >=
    1`.
    """
    for formula in site.formulas:
        written = formula.step.value if formula.step else formula.value
        for node in written.nodes:
            if type(node) is Call and len(selected(node)) == 2 and node.name.lower() in _OPPOSITE:
                macros = [each.body for each in written.macros if node.start < each.start < node.end]
                macros = [each for each in macros if not each.lower().startswith(("my.", "default_"))]
                if any(re.search(_OPPOSITE[node.name.lower()][0], name, re.IGNORECASE) for name in macros):
                    yield _reversed(written, node)
        if (floor := _floor(formula)) and formula.domain and floor[0] >= _CAPS.get(formula.domain.unit, inf):
            message = f"this raises every smaller {formula.name} to {floor[0]:,}, and caps none"
            related = ((formula.value.source.span(), "it is set here"),) * (
                floor[1][:2] != formula.value.source.span()[:2]
            )
            yield warning("implausible-value", message, floor[1], "is the test reversed?", related=related)
        for node in formula.value.nodes:
            for subject, op, values, _ in predicates(node) if formula.keyword == "REQUIREMENTS" else ():
                domain, bound = (
                    _measure(formula, subject)[1],
                    formula.number(values[0]) if values else None,
                )
                if op == ">=" and domain and domain.unit in ("cores", "GPUs") and bound == domain.low:
                    fallback = formula.number(subject.right) if type(subject) is Binary else None
                    if fallback == bound and len(alternatives(subject)) == 2:
                        message = f"no job has fewer than {domain.low} {domain.unit}, so this is always true"
                        span = formula.value.part(node).span()
                        yield warning("implausible-value", message, span, "did you mean `>`?")


def _reversed(value: MaskedExpression, call: Call) -> Finding:
    _, effect, other = _OPPOSITE[call.name.lower()]
    span = value.source.span(call.start, call.start + len(call.name))
    return warning("implausible-value", f"`{call.name}` {effect}", span, f"did you mean `{other}`?")


def _floor(formula: Formula) -> tuple[float, Span] | None:
    """The constant to which the formula raises its attribute, by `max` or under a test, and where
    it says so.
    """
    value, step = formula.value, formula.step
    tree = unwrap(value.tree) if value.tree else None
    if type(tree) is Call and tree.name.lower() == "max" and len(items := selected(tree)) == 2:
        return max(formula.number(each) or 0 for each in items), value.part(tree).span()
    if tree and len(alternatives(tree)) == 2 and type(tree) is not Binary:
        holder, test, result = formula, tree.children()[0], alternatives(tree)[0]
    elif (
        tree
        and step
        and not step.route
        and (first := formula.site.stages[step.transform].steps[0]).keyword == "REQUIREMENTS"
    ):
        holder, test, result = formula.site.formula_at(first), first.value.tree or tree, tree
    else:
        return None
    for subject, op, values, _ in predicates(test):
        is_own = own_attributes(operands(subject, ELVIS)[0]) == [formula.name.lower()]
        if (
            is_own
            and op in ("<", "<=")
            and (bound := formula.number(result))
            and holder.number(values[0]) == bound
        ):
            return bound, holder.value.part(test).span()
    return None


def disproportionate_limits(site: Site) -> Iterator[Finding]:
    """Report route limits that make no sense together, such as a MaxIdleJobs above MaxJobs.

    A FailureRateThreshold that looks like a percentage is reported too.
    """
    total = to_real(site.setting("JOB_ROUTER_MAX_JOBS") or "0", site.config) or 0
    for route in site.routes:
        jobs, idle, rate = (
            site.flow.writers(key, route.transform)[-1:]
            for key in ("maxjobs", "maxidlejobs", "failureratethreshold")
        )
        if jobs and idle and 0 < route.max_jobs < route.max_idle_jobs:
            message = "MaxJobs counts idle jobs too, so this limit is never reached"
            related = ((jobs[0].span, f"it has at most {route.max_jobs:,} jobs"),)
            yield warning("implausible-value", message, idle[0].span, "are the two swapped?", related=related)
        if jobs and 0 < total < route.max_jobs:
            message = f"this limit on all routes together is below the MaxJobs of route {route.name}"
            span = site.config.value_span("JOB_ROUTER_MAX_JOBS")
            yield warning("implausible-value", message, span, related=((jobs[0].span, "never reached"),))
        if rate and 2 <= route.failure_rate_threshold <= 100:
            message = "FailureRateThreshold counts failures a second, and is no percentage"
            yield warning("implausible-value", message, rate[0].span, "its default is 0.03")


def tests_against_their_names(site: Site) -> Iterator[Finding]:
    """Report a route or variable whose name suggests large jobs but which tests for small, or the reverse.

    An example is a route named Long whose condition is `maxWallTime < 600`.
    """
    for formula in site.formulas:
        step, tree = formula.step, formula.value.tree
        if not step or not tree or not (step.keyword == "EVALMACRO" or step.phase == CHOICE):
            continue
        name = step.name.text or step.transform.name
        tests = [
            (clause, op, _measure(formula, subject)[1])
            for clause in operands(tree, "&&")
            for subject, op, values, _ in predicates(clause)
            if op[0] in "<>" and formula.number(values[0]) is not None
        ]
        for clause, op, domain in (
            tests if len(tests) == 1 and not re.search(r"(?i)no[nt]|upto|max", name) else ()
        ):
            large, small = _SIZE_WORDS.get(domain.unit if domain else "", ("", ""))
            meant = [
                sign
                for sign, words in ((">", large), ("<", small))
                if words and re.search(words, name, re.IGNORECASE)
            ]
            if meant and op[0] not in meant:
                message = f"{name} holds for the {'smaller' if op[0] == '<' else 'larger'} jobs"
                span = formula.value.part(clause).span()
                yield warning("reversed-test", message, span, f"did you mean `{meant[0]}`?")
