"""Rules for values that load without error but are not read as their author intended."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter

from shunter.analysis.dataflow import Binding
from shunter.analysis.def_use import ATTRIBUTE, Step
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.syntax.nodes import Binary, Conditional, Node, Reference, Unary
from shunter.classad.syntax.parser import PRECEDENCE, parse_whole
from shunter.classad.universes import UNIVERSES
from shunter.config.conditions import condition_holds
from shunter.config.macros import Macro
from shunter.config.numbers import to_real
from shunter.config.scope import MacroScope
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Fix, Severity, ShunterError, warning
from shunter.lint import impact
from shunter.lint.edits import quoted, replaced, wrapped
from shunter.lint.rules.expressions.quoting import in_single_quotes
from shunter.lint.site import Site
from shunter.lint.value_hints import ValueHint, find_hint, find_macro_hint, find_trailer
from shunter.lint.vocabulary import ENVIRONMENTS, MATCHING, POLICIES, ROUTE_SETTINGS, VARIABLES
from shunter.transform.statements import Move

_NUMBERS = ("default_xcount", "default_maxmemory", "default_maxwalltime", "routed_job_max_time")
_SHARE_LIMITS = ("maxjobspershare", "maxidlejobspershare")
_ROUTE_NUMBERS = ("targetuniverse", "maxjobs", "maxidlejobs", "failureratethreshold", *_SHARE_LIMITS)


def bad_value(hint: ValueHint, subject: str, severity: Severity = "warning") -> Finding:
    """Return a `bad-value` finding from a `ValueHint`. `subject` names the setting or statement at fault."""
    message = f"in {subject}, {hint.problem}"
    return Finding("bad-value", severity, message, hint.source.span(), help=hint.help, fix=hint.fix)


def _line_of(binding: Binding) -> SourceText:
    if binding.step:
        return binding.step.source
    return SourceText.placed("", binding.value.source.span()._replace(column=1))


def _pastes(
    site: Site, binding: Binding, takes: Callable[[Step], bool] = attrgetter("has_expression")
) -> Iterator[tuple[Step, Macro]]:
    """The macros that paste the binding's text into an expression, each with its step."""
    key = binding.key
    for reader in site.flow.later_readers(binding.step) if binding.step else site.flow.readers(key):
        for use in reader.uses if takes(reader) and reader.value.tree else ():
            if use.key == key and use.macro and not use.macro.function:
                yield reader, use.macro


def pasted_values(site: Site) -> Iterator[Finding]:
    """Report a variable whose value breaks an expression that uses it as `$(name)`."""
    for binding in site.bindings:
        if hint := find_macro_hint(binding.value.source):
            yield bad_value(hint, binding.name)
        elif binding.value.source.size:
            yield from islice(filter(None, _verdicts(site, binding)), 1)


def _verdicts(site: Site, binding: Binding) -> Iterator[Finding | None]:
    for alias in site.flow.aliases(binding):
        for reader, macro in _pastes(site, alias):
            judge = _within_quotes if reader.value.is_quoted(macro) else _as_expression
            yield judge(site, binding, alias.key, reader, macro)


def _setting_quotes(binding: Binding, message: str, meant: str) -> Finding:
    source = binding.value.source
    help = f"write `{binding.name} = {meant}`"
    return warning("setting-quotes", message, source.span(), help, fix=replaced(source, meant))


def _pasted(binding: Binding, reader: Step, macro: Macro) -> Node | None:
    masked = reader.value.masked
    end = reader.value.tree.end if reader.value.tree else None
    text = masked[: macro.start] + binding.value.masked + masked[macro.end : end]
    return parse_whole(text, old=not reader.value.evaluates)


def _within_quotes(site: Site, binding: Binding, key: str, reader: Step, macro: Macro) -> Finding | None:
    text = binding.value.source.text
    is_queue = key == "default_queue"
    if is_queue and (hint := find_trailer(binding.value.source, _line_of(binding))):
        return bad_value(hint, binding.name)
    if len(text) > 1 and text[0] == text[-1] and (text[0] == '"' or (text[0] == "'" and is_queue)):
        message = f"{binding.name} takes no quotes: {site.describe(reader)} adds its own"
        note = f"as it stands, {reader.name.text} does not get the value that is meant"
        return _setting_quotes(binding, message, text[1:-1])._replace(notes=(note,))
    return None


def _as_expression(site: Site, binding: Binding, key: str, reader: Step, macro: Macro) -> Finding | None:
    value = binding.value
    text = value.source.text
    is_stock_setting = key in ENVIRONMENTS or key in _NUMBERS
    if key in _NUMBERS and isinstance(value.constant, str):
        return _setting_quotes(binding, f"{binding.name} is a number, and takes no quotes", text[1:-1])
    if is_stock_setting and type(value.tree) is Reference and text.startswith("'"):
        return in_single_quotes(value.source)
    if key in _NUMBERS and (hint := _word_for_number(site, binding)):
        return bad_value(hint, binding.name)
    if _pasted(binding, reader, macro) or (value.macros and not is_stock_setting):
        return None
    if key in ENVIRONMENTS and not text.startswith('"') and not re.match(r"\w+\s*\(", text):
        message = f"{binding.name} must be a quoted string or an expression"
        note = f"as it stands, {site.describe(reader)} does not set {reader.name.text}"
        return _setting_quotes(binding, message, quoted(text))._replace(notes=(note,))
    hint = find_hint(key, value.source, _line_of(binding))
    if hint is None and sum(not each.function for each in reader.value.macros) > 1 and not is_stock_setting:
        return None
    hint = hint or ValueHint(
        value.source, "the value is not an expression", "put text in double quotes", None
    )
    return bad_value(hint, binding.name)._replace(related=((reader.span, "it is pasted here"),))


def _word_for_number(site: Site, binding: Binding) -> ValueHint | None:
    """A hint for a variable's name or a plain word.

    Any other word may be an attribute of this site's jobs.
    """
    source = binding.value.source
    word = source.text
    if type(binding.value.tree) is not Reference or not word.isidentifier() or site.is_known(word):
        return None
    if site.config.is_defined(word) or any(each.key for each in site.flow.writers(word.lower())):
        problem = f"{word} is a variable, but is read as an attribute, which nothing sets"
        return ValueHint(source, problem, f"write `$({word})`", wrapped(source, "$(", ")"))
    if word.isalpha() and (word.islower() or word.isupper()):
        problem = f"`{word}` is no number, and is read as an attribute, which nothing sets"
        return ValueHint(source, problem, "write a plain number", None)
    return None


def route_settings(site: Site) -> Iterator[Finding]:
    """Report an unusable value for a route's setting, such as MaxJobs or TargetUniverse.

    HTCondor's router gives no warning for these, and often falls back on the default.
    """
    for step in site.steps:
        if step.route and step.keyword == "=" and step.key in ROUTE_SETTINGS and step.value.source.size:
            yield from filter(
                None, [_route_setting(step, site.formula_at(step).inlined) or _share_setting(site, step)]
            )
    for route in site.routes:
        universe = route.transform.universe
        if universe and universe.text.lower() not in UNIVERSES and not universe.text[0].isdigit():
            line = SourceText.placed("", universe.span()._replace(column=1))
            help = "write `vanilla` or `grid`"
            unknown = ValueHint(universe, f"`{universe.text}` is not the name of a universe", help, None)
            hint = find_trailer(universe, line) or unknown
            yield bad_value(hint, "UNIVERSE", "note" if route.grid_resource else "warning")


def _share_setting(site: Site, step: Step) -> Finding | None:
    name, span = step.name.text, step.name.span()
    if step.key in _SHARE_LIMITS and not any(route.share_by for route in site.routes_of(step)):
        message, help = f"{name} is ignored, because the route has no ShareBy", "add `ShareBy = EXPRESSION`"
        return warning("dead-write", message, span, help)
    if step.key == "shareby" and site.router.kind == "htcondor":
        message = "HTCondor's router ignores ShareBy and the limits for each share"
        return Finding(
            "routers-differ", "note", message, span, help="they take effect under Shunter's router"
        )
    return None


def _route_setting(step: Step, value: MaskedExpression) -> Finding | None:
    name = step.name.text
    if value.source.text != step.value.source.text and find_trailer(step.value.source, step.source):
        value = step.value
    source, text = value.source, value.source.text
    if step.key == "gridresource" and len(text) > 1 and text[0] == text[-1] == "'":
        return in_single_quotes(source)._replace(message="single quotes stay in the value of GridResource")
    hint = find_trailer(source, step.source)
    if hint or value.macros or step.key == "gridresource":
        return hint and bad_value(hint, name)
    if step.key == "targetuniverse" and (number := UNIVERSES.get(text.strip('"').lower())):
        problem = f"`{text}` is no number, so the route has the grid universe"
        hint = ValueHint(source, problem, f"write {number}", replaced(source, str(number)))
    elif step.key in _ROUTE_NUMBERS and to_real(text, MacroScope()) is None:
        fix = replaced(source, text[1:-1]) if text[1:-1].isdigit() and text[0] == '"' else None
        hint = ValueHint(
            source, f"`{text}` is no number, so the default applies", "write a plain number", fix
        )
    elif step.key == "maxjobs" and text.startswith("-"):
        hint = ValueHint(
            source, "a negative limit admits no job", "only MaxIdleJobs takes -1 for no limit", None
        )
    elif step.key in ("maxjobs", "maxidlejobs") and 0 <= (limit := to_real(text, MacroScope()) or 0) < 1:
        # `MaxJobs = 0` is how a route is drained.
        if limit or step.key == "maxidlejobs":
            hint = ValueHint(source, "a limit below 1 admits no job", "give a number of jobs", None)
    elif step.key not in _ROUTE_NUMBERS and value.tree is None:
        unparsed = ValueHint(source, "the value is not an expression", "put text in double quotes", None)
        hint = find_hint(name, source, step.source) or unparsed
    return hint and bad_value(hint, name)


def statement_values(site: Site) -> Iterator[Finding]:
    """Report trailing text, a unit such as `4GB`, or a malformed macro in a transform statement's value."""
    for step in site.steps:
        value = step.value
        subject = f"{step.keyword} {step.name.text}".strip()
        if step.keyword != "=" and (hint := find_macro_hint(value.source)):
            yield bad_value(hint, subject)
        elif isinstance(move := step.subject, Move) and move.keyword == "DELETE" and move.target.size:
            extra = ValueHint(
                move.target,
                f"`{move.target.text}` is one argument too many",
                "write one DELETE for each name",
                None,
            )
            yield bad_value(extra, subject, "note" if move.target.text.startswith("#") else "warning")
        elif value.evaluates and value.tree and _ignored_text(value):
            rest = value.source.slice(value.tree.end).strip()
            ignored = ValueHint(rest, f"`{rest.text}` is ignored", "is an operator missing before it?", None)
            hint = find_hint(step.name.text, value.source, step.source) or ignored
            if hint.is_trailer or hint.source.text == rest.text == ")":
                fix = hint.fix and Fix(hint.fix.edits, safe="$" not in rest.text)
                yield bad_value(hint._replace(fix=fix), subject, "note")
            else:
                yield bad_value(hint, subject)
        elif step.has_expression and value.tree is None and value.macros:
            hint = find_hint(step.name.text, value.source, step.source)
            yield from [bad_value(hint, subject)] if hint else []


def _ignored_text(value: MaskedExpression) -> bool:
    """Whether EVALSET ignores text after the first whole expression. A macro there may continue it."""
    assert value.tree
    rest = value.masked[value.tree.end :].strip()
    ends_in_macro = any(macro.end == value.tree.end for macro in value.macros)
    return (
        bool(rest)
        and not rest.startswith(("____", "//", "/*"))
        and not (ends_in_macro and rest[0] not in "#;")
    )


def bad_conditions(site: Site) -> Iterator[Finding]:
    """Report a transform's `if` whose condition is a ClassAd expression, which `if` cannot evaluate.

    Loading misses those in branches that only a real job reaches.
    """
    for step in site.steps:
        if step.keyword != "IF":
            continue
        text = re.sub("_{4,}", "1", step.value.masked) if step.value.macros else step.value.masked
        if step.value.macros and (
            text.lower().startswith(("version", "defined")) or not re.search("[<>=&|]", text)
        ):
            continue
        try:
            condition_holds(text, MacroScope())
        except ShunterError:
            yield warning(
                "bad-condition",
                "`if` takes no expression, so a job that gets here is not routed",
                step.value.source.span(),
                "write `EVALMACRO test EXPRESSION`, and then `if $(test)`",
            )


def pasted_expressions(site: Site) -> Iterator[Finding]:
    """Report a `$(macro)` that expands to an expression next to an operator, without parentheses.

    For example, `$(X) && c` means `a || (b && c)` if X is `a || b`.
    """
    for step in site.steps:
        for node, macro, parent in _macro_operands(step):
            if _is_job_expression(site, step, macro):
                source = step.value.part(node)
                # A schedd's jobs come from condor_submit, whose Requirements are a chain of `&&`.
                is_harmless = type(parent) is Binary and (
                    parent.op == "||" or site.config.subsystem == "SCHEDD"
                )
                yield Finding(
                    "pasted-expression",
                    "note" if is_harmless else "warning",
                    f"{source.text} is pasted as text, so the operator beside it takes only a part of it",
                    source.span(),
                    notes=(
                        "`a || b` followed by `&& c` means `a || (b && c)`",
                        *impact.bypassed_clause(site, step),
                    ),
                    help="put it in parentheses",
                    fix=wrapped(source, "(", ")"),
                )
    for binding in site.bindings:
        if type(binding.value.tree) in (Binary, Conditional):
            yield from _split_value(site, binding)


def _is_job_expression(site: Site, step: Step, macro: Macro) -> bool:
    """Whether it pastes the job's own Requirements or the like, perhaps by way of a variable."""
    values = site.flow.values(macro.body.lower(), step) or ()
    keys = [each.body.lower() for each in (macro, *(value.whole_macro for value in values)) if each]
    names = [key.removeprefix(ATTRIBUTE).removeprefix("orig_") for key in keys if key.startswith(ATTRIBUTE)]
    return any(name in MATCHING or name in POLICIES for name in names)


def _is_evaluated(step: Step) -> bool:
    """Whether the step's value is an expression, itself or where a stock transform pastes it."""
    return step.has_expression or (step.keyword == "=" and step.key in VARIABLES)


def _macro_operands(step: Step) -> Iterator[tuple[Node, Macro, Node]]:
    value = step.value
    for node in value.nodes if value.macros and _is_evaluated(step) else ():
        parent = value.parents.get(id(node))
        is_operand = type(parent) in (Binary, Unary) or (
            type(parent) is Conditional and parent.condition is node
        )
        if parent and is_operand and (macro := value.macro_at(node)):
            yield node, macro, parent


def _split_value(site: Site, binding: Binding) -> Iterator[Finding]:
    tree, source = binding.value.tree, binding.value.source
    own = PRECEDENCE.get(tree.op, 0) if type(tree) is Binary else 0
    for reader, pasted in _pastes(site, binding, _is_evaluated):
        for _, macro, parent in _macro_operands(reader):
            if macro is pasted and type(parent) is Binary and own < PRECEDENCE.get(parent.op, 0):
                yield warning(
                    "pasted-expression",
                    f"{binding.name} is pasted as text, so the `{parent.op}` beside it takes only part",
                    source.span(),
                    "put the value in parentheses",
                    related=((reader.span, "it is pasted here"),),
                    fix=wrapped(source, "(", ")"),
                )
                return


def spoilt_by_macros(site: Site) -> Iterator[Finding]:
    """Report an expression that no longer parses once its macros, nested ones included, are expanded."""
    for formula in site.formulas:
        inlined = formula.inlined
        if inlined is not formula.value and (hint := find_hint(formula.name, inlined.source, None)):
            finding = bad_value(hint, formula.name)
            is_harmless = (
                hint.is_trailer
                and inlined.evaluates
                and not formula.value.masked[formula.value.macros[0].end :].strip()
            )
            yield finding._replace(severity="note") if is_harmless else finding
