"""Rules for what strings hold: patterns, macros that nothing expands, environments and batch options."""

import re
from collections.abc import Iterator
from itertools import pairwise

from shunter.analysis.attributes import SLOT_ATTRIBUTES
from shunter.analysis.def_use import SETTERS, SETTING, Step
from shunter.classad.analysis.predicates import own_attributes, predicates
from shunter.classad.analysis.signatures import SIGNATURES
from shunter.classad.environment import QuotingError, entries_by_name, parse_arguments_v2
from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.syntax.nodes import ELVIS, Call, Conditional, Literal, Node, operands, unwrap
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Fix, Severity, warning
from shunter.lint.edits import replaced
from shunter.lint.formulas import Formula
from shunter.lint.site import Site
from shunter.lint.vocabulary import ENVIRONMENTS, KNOWN
from shunter.text import DASHES, closest

# Escapes that mean something else to a pattern once their backslash is gone.
LOSSY_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*(\\[dDwWsSbBAzZpQ+*?()\[\]{}|$^])")
_ESCAPES_AND_SETS = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]")
# Each is looked for in a pattern whose escapes and sets are blanked out.
_PATTERN_MISTAKES: tuple[tuple[str, Severity, str, str], ...] = (
    (r"^/\^|\$/[imsx]*$", "warning", "a pattern takes no slashes around it, so this one never matches", ""),
    (r"\w\^|\$\w", "warning", "this pattern never matches: `^` and `$` stand for the ends of the text", ""),
    (
        r"(?:[A-Za-z]{2}|/)\*(?:\$|[A-Za-z@])|[/=@]\*$",
        "warning",
        "in a pattern `*` repeats the character before it, and is no wildcard",
        "write `.*` for any text",
    ),
    (
        r"[A-Za-z]{2}\*$",
        "note",
        "in a pattern `*` repeats the letter before it",
        "leave it out, or write `.*`",
    ),
    (r"^\^?[\w.]+%\$?$", "warning", "in a pattern `%` is no wildcard", "write `.*` for any text"),
    (
        r"^\||\|$|\|\|",
        "warning",
        "this pattern has an empty alternative, so it matches any text",
        "use one `|`",
    ),
    (
        r"^\^[^()|]*(\|[^()|^]*)+\$$",
        "warning",
        "`^` and `$` each apply to one alternative only",
        "write `^(a|b)$`",
    ),
    (r"\w \| \w", "warning", "the spaces around `|` are part of the pattern", "remove them"),
)
_FOREIGN_MACRO = re.compile(
    r"(?<!\$)\$\{([\w.]+)\}|(?<!\$)\$([A-Za-z_]\w+)\b(?!\()|\$\$\((\w+)\)|\{\{ *([\w.]+)[^{}]*\}\}"
    r"|<%= *@?(\w+) *%>|%\((\w+)\)s?|%\{(\w+)\}"
)
# These hold one word, which goes on the batch system's command line as it is.
_WORDS = ("batchqueue", "queue", "default_queue", "remote_queue", "batchproject", "gpumodel")
# How a further entry starts, in the attributes that hold several.
_ENTRY_STARTS = {
    **dict.fromkeys(ENVIRONMENTS, r"[A-Z][A-Z0-9_]*="),
    "batchextrasubmitargs": r"--[a-z]",
    **dict.fromkeys(("transferinput", "concurrencylimits"), r"[\w/]"),
}
_SLURM_OPTIONS = [
    "account",
    "array",
    "begin",
    "clusters",
    "cluster-constraint",
    "comment",
    "constraint",
    "container",
    "contiguous",
    "cpus-per-gpu",
    "cpus-per-task",
    "deadline",
    "dependency",
    "distribution",
    "exclude",
    "exclusive",
    "export",
    "gpus",
    "gpus-per-node",
    "gpus-per-socket",
    "gpus-per-task",
    "gres",
    "gres-flags",
    "hint",
    "job-name",
    "licenses",
    "mail-type",
    "mail-user",
    "mem",
    "mem-per-cpu",
    "mem-per-gpu",
    "mincpus",
    "nice",
    "no-kill",
    "no-requeue",
    "nodelist",
    "nodefile",
    "nodes",
    "ntasks",
    "ntasks-per-core",
    "ntasks-per-gpu",
    "ntasks-per-node",
    "ntasks-per-socket",
    "overcommit",
    "oversubscribe",
    "partition",
    "prefer",
    "priority",
    "qos",
    "requeue",
    "reservation",
    "signal",
    "threads-per-core",
    "time",
    "time-min",
    "tmp",
    "wckey",
]
_NAMES = ("owner", "x509userproxyvoname", "queue", "batchqueue", "authtokenissuer", "authtokensubject")
_MATCHED = (*_NAMES, "x509userproxysubject", "x509userproxyfirstfqan", "machine", "opsysandver")


def constant_arguments(formula: Formula, role: str) -> Iterator[tuple[Call, Node, str]]:
    """Yield the constant strings passed to function parameters named `role`, such as "pattern".

    Each item is the call, the argument's node and the string.
    """
    for node in formula.value.nodes:
        if type(node) is Call and (signature := SIGNATURES.get(node.name.lower())) and signature.parameters:
            for position, argument in enumerate(node.arguments):
                if signature.parameter(position).name == role and isinstance(
                    text := formula.constant(argument), str
                ):
                    yield node, unwrap(argument), text


def bad_patterns(site: Site) -> Iterator[Finding]:
    """Report mistakes in regular expressions: invalid syntax, shell wildcards, bad options or replacements.

    A pattern or a comma-separated list that is compared with `==`, as plain text, is reported too.
    """
    for formula in site.formulas:
        for _, node, pattern in constant_arguments(formula, "pattern"):
            yield from filter(None, [_bad_pattern(formula, formula.value.part(node), pattern)])
        for call, node, options in constant_arguments(formula, "options"):
            if not set(options.lower()) <= set("imsxfg") and call.name.lower() == "regexp":
                message = f'"{options}" stands where regexp takes its options, such as "i"'
                yield _pattern_finding(message, formula.value.part(node), "to match one of several, use `|`")
        for _, node, _ in constant_arguments(formula, "replacement"):
            source = formula.value.part(node)
            if found := re.search(r"\$\d|(?<!\\)\\\d" if formula.value.evaluates else r"\$\d", source.text):
                meant = "\\" * (1 + formula.value.evaluates) + found[0][1]
                at, message = source.slice(*found.span()), f"`{found[0]}` does not stand for a group here"
                yield _pattern_finding(message, at, f"write `{meant}`", replaced(at, meant))
        for node in formula.value.nodes:
            yield from _patterns_in_comparison(formula, node)


def _pattern_finding(message: str, source: SourceText, help: str, fix: Fix | None = None) -> Finding:
    return warning("bad-pattern", message, source.span(), help, fix=fix)


def _bad_pattern(formula: Formula, source: SourceText, pattern: str) -> Finding | None:
    if formula.value.evaluates and (escape := LOSSY_ESCAPE.search(source.text)):
        at = source.slice(*escape.span(1))
        message = f"{formula.keyword} drops this backslash before the pattern is read"
        return _pattern_finding(message, at, f"write `\\{at.text}`", replaced(at, "\\" + at.text))
    try:
        compile_pattern(pattern)
    except PatternError as error:
        help = "a pattern is no wildcard: write `.*` for any text" if pattern.startswith(("*", "^*")) else ""
        message = "this pattern is invalid, so the call is always an error"
        return _pattern_finding(message, source, help)._replace(label=error.message)
    if not formula.value.evaluates and (found := re.search(r"\\\\[dws.]", pattern)):
        message = f"{formula.keyword} keeps both backslashes, so the pattern looks for a backslash"
        plain = {"d": "[0-9]", "w": "[A-Za-z0-9_]", "s": "[ ]", ".": "[.]"}[found[0][-1]]
        finding = _pattern_finding(message, source, f"write `{plain}`, which needs none")
        return finding._replace(fix=replaced(source, source.text.replace(found[0], plain)))
    if re.search(r"\[[A-Za-z]{3,}(?:[|,][A-Za-z]{2,})+\]", pattern):
        return _pattern_finding(
            "`[...]` matches one character, not one of several words", source, "write `(a|b)`"
        )
    outline = _ESCAPES_AND_SETS.sub("~", pattern)
    for shape, severity, message, help in _PATTERN_MISTAKES:
        if re.search(shape, outline):
            return _pattern_finding(message, source, help)._replace(severity=severity)
    return None


def _patterns_in_comparison(formula: Formula, node: Node) -> Iterator[Finding]:
    for predicate in predicates(node):
        if predicate.op not in ("==", "!=", "=?=", "=!="):
            continue
        names = own_attributes(predicate.subject) or [getattr(predicate.subject, "name", "").lower()]
        for operand, text in zip(predicate.operands, predicate.strings(), strict=False):
            source = formula.value.part(operand)
            if names[0] in _MATCHED and re.search(r"\*|^\^|\[.+\]|\w\|\w|%$", text):
                message = f'"{text}" is compared as it stands, and is no pattern here'
                yield _pattern_finding(message, source, "use `regexp(PATTERN, TEXT)`")
            elif names[0] in _NAMES[:2] and re.search(r"\w, ?\w", text):
                message = f'"{text}" is compared as one string, not as a list'
                yield _pattern_finding(message, source, "use `stringListMember(TEXT, LIST)`")


def unexpanded_macros(site: Site) -> Iterator[Finding]:
    """Report a `$(...)` in REQUIREMENTS, where macros are not expanded, and one written like `${NAME}`."""
    for step in site.steps:
        if step.keyword == "REQUIREMENTS" and step.subject is step.transform.requirements and site.routes:
            for macro in step.value.macros[:1]:
                source = step.value.source.slice(macro.start, macro.end)
                text = site.setting(macro.body) if not macro.function else ""
                message = f"macros are not expanded in REQUIREMENTS, so this is the text `{source.text}`"
                fix = replaced(source, text) if text and '"' not in text else None
                yield _macro_finding(message, source, "write the value out", fix)
        elif step.keyword != "=":
            yield from _foreign_macros(site, step.value.source, step.value.masked, step)
    for binding in site.bindings:
        yield from _foreign_macros(site, binding.value.source, binding.value.masked, binding.step)
    for each in site.definitions:
        if each.name.upper().startswith(("JOB_ROUTER_SCHEDD", "CONDORCE_")):
            yield from _foreign_macros(site, each.value, each.value.text, None)


def _macro_finding(message: str, source: SourceText, help: str, fix: Fix | None) -> Finding:
    return warning("unexpanded-macro", message, source.span(), help, fix=fix)


def _foreign_macros(site: Site, source: SourceText, masked: str, step: Step | None) -> Iterator[Finding]:
    """The job's own shell may expand `$NAME`, so that counts only if NAME is one of the site's macros."""
    for found in _FOREIGN_MACRO.finditer(masked):
        name, part = found[found.lastindex or 0], source.slice(*found.span())
        is_macro = site.config.definition(name) or any(
            each.key for each in site.flow.writers(name.lower(), step.route if step else None)
        )
        if (is_macro and not (found[3] and name.lower() in SLOT_ATTRIBUTES)) or name == "FULL_HOSTNAME":
            meant = f"$({name})"
        elif name.lower().startswith("my.") or (name in ("Owner", "AcctGroup", "xcount") and not found[3]):
            meant = f"$(MY.{name.rpartition('.')[2]})"
        elif found[4] or found[5]:
            help = "is this a template that was never filled in?"
            yield _macro_finding(f"nothing expands `{part.text}`", part, help, None)
            continue
        else:
            continue
        message = f"`{part.text}` is " + (
            "looked up in the slot" if found[3] else "no macro, and stays as it is"
        )
        yield _macro_finding(message, part, f"write `{meant}`", replaced(part, meant))


def malformed_strings(site: Site) -> Iterator[Finding]:
    """Report a string with the wrong syntax for the attribute or variable that it is given to.

    This covers environments, queue names, batch system options, accounting groups and CERequirements.
    """
    for formula in site.formulas:
        key = formula.name.lower()
        texts = [(node, formula.constant(node)) for node in formula.value.outcomes()]
        texts = [(node, node.value if type(node) is Literal else text) for node, text in texts]
        for node, text in texts if formula.keyword != SETTING else ():
            if isinstance(text, str) and (problem := _string_problem(site, formula.step, key, text)):
                yield _malformed(formula.name, formula.value.part(node), *problem)
        yield from _glued_parts(formula)
        for _, node, text in constant_arguments(formula, "environment"):
            if (problem := _environment_problem(text)) and "v1" not in formula.value.masked.lower():
                yield _malformed("this environment", formula.value.part(node), *problem)
    for binding in site.bindings:
        if binding.key == "default_queue" and (problem := _word_problem(binding.value.masked)):
            yield _malformed(binding.name, binding.value.source, *problem)


def _malformed(name: str, source: SourceText, problem: str, help: str) -> Finding:
    return warning("bad-value", f"in {name}, {problem}", source.span(), help)


def _string_problem(site: Site, step: Step | None, key: str, text: str) -> tuple[str, str] | None:
    if key in ENVIRONMENTS:
        return _environment_problem(text)
    if key in _WORDS:
        return _word_problem(text)
    if key == "batchextrasubmitargs":
        if re.search(rf"(?:^|\s)[{DASHES}]", text):
            return "a long dash stands for `-` or `--`", "type plain hyphens"
        if re.match(r"\s*(?:#[A-Z$]|[A-Za-z][\w-]*=|sbatch )", text):
            return f"`{text.split()[0]}` is no option", "give only the options, as in `--qos=high`"
        systems = (
            {"".join(each.grid_resource.lower().split()[1:2]) for each in site.routes_of(step)}
            if step
            else set()
        )
        if len(systems) == 1:
            return _option_problem(systems.pop(), text)
    if key == "concurrencylimits" and "=" in text:
        return "a limit's weight follows a colon", "write `NAME:2`"
    if key == "accountinggroup" and text.endswith(".Owner"):
        return "`Owner` is plain text", "write `$(MY.Owner)`"
    if key in ("acctgroup", "accountinggroup") and re.search(r"\s", text):
        return "a group's name cannot hold a space", "join the parts with `.` or `_`"
    return _forwarding_problem(site, step, text) if key.endswith("cerequirements") and step else None


def _forwarding_problem(site: Site, step: Step, text: str) -> tuple[str, str] | None:
    """A name in CERequirements that is no attribute.

    Jobs may bring any, so it takes a sign of what was meant.
    """
    if re.search(r"[=<>&;]", text):
        return "only the names of attributes belong", 'write, for example, "Walltime,Partition"'
    beside = [
        each for each in site.stages[step.transform].steps if each.keyword in SETTERS and each is not step
    ]
    unread = [
        each.name.text
        for each in beside
        if each.name.text.lower() not in KNOWN and not site.flow.is_read(each.key, step.route)
    ]
    for name in re.findall(r"\w+", text):
        if site.is_known(name) or site.is_mentioned_elsewhere(name) or "____" in name:
            continue
        if any(each.key for each in site.flow.writers(name.lower(), step.route)):
            return f"{name} is listed, but is a variable and no attribute", f"write `SET {name} ...`"
        if holder := next((each for each in beside if each.value.constant == name), None):
            return f"{name} is a value, where an attribute's name belongs", f"list {holder.name.text}"
        own = [each.name.text for each in site.steps if each.keyword in SETTERS]
        if meant := closest(name, own) or closest(name, unread, 0.4):
            return f"{name} is listed, but nothing sets it", f"did you mean {meant}?"
    return None


def _option_problem(system: str, text: str) -> tuple[str, str] | None:
    """An option that belongs to another batch system, or is misspelt."""
    for found in re.finditer(r"(?:^|\s)(-+)([A-Za-z][\w-]*)(\s+[^\s-]\S*)?", text):
        dashes, name, value = found[1], found[2], found[3] or ""
        if system in ("pbs", "lsf", "sge") and dashes == "--" and name in _SLURM_OPTIONS:
            return (
                f"`--{name}` is an option of Slurm, and this route leads to {system}",
                f"use {system}'s own option",
            )
        if system != "slurm":
            continue
        if dashes == "-" and name in _SLURM_OPTIONS:
            return f"`-{name}` is read as the option `-{name[0]}`", f"write `--{name}`"
        if name == "l" and "=" in value:
            return "`-l` is an option of PBS, and this route leads to Slurm", "use sbatch's own option"
        is_known = any(each.startswith(name) for each in _SLURM_OPTIONS)
        if dashes == "--" and not is_known and (meant := closest(name, _SLURM_OPTIONS, 0.86)):
            return f"sbatch has no option `--{name}`", f"did you mean `--{meant}`?"
    return None


def _glued_parts(formula: Formula) -> Iterator[Finding]:
    """An entry that `strcat` adds to an environment, to options or to a list, with no separator before it."""
    start = _ENTRY_STARTS.get(formula.name.lower())
    for call in formula.value.outcomes() if start else ():
        for before, node in pairwise(
            call.arguments if type(call) is Call and call.name.lower() == "strcat" else ()
        ):
            left, text = formula.constant(before), formula.constant(node)
            is_open = (
                str(left)[-1:] not in " ,=" if left is not None else type(unwrap(before)) is not Conditional
            )
            is_list = formula.name.lower() in ("transferinput", "concurrencylimits")
            is_entry = not is_list or own_attributes(operands(before, ELVIS)[0]) == [formula.name.lower()]
            if start and isinstance(text, str) and is_open and is_entry and re.match(start, text):
                source, separator = formula.value.part(node), "a comma" if is_list else "a space"
                yield _malformed(
                    formula.name,
                    source,
                    f"{source.text} runs into the text before it",
                    f"start it with {separator}",
                )


def _word_problem(text: str) -> tuple[str, str] | None:
    if re.search(r"\w\(|\?", text):
        return "this is pasted as text, and never evaluated", "work it out with EVALMACRO or EVALSET"
    if re.match(r"-|\w+=", text):
        return "this is an option, where only the name belongs", "give the name alone"
    if re.search(r"[\w,] +\w", text):
        return "a space splits the name", "give one name, or several with commas and no spaces"
    return None


def _environment_problem(text: str) -> tuple[str, str] | None:
    form = "write `NAME=value`, with spaces between entries and single quotes around a value that has spaces"
    try:
        words = parse_arguments_v2(text)
        entries = entries_by_name([word for word in words if "____" not in word or "=" in word])
    except QuotingError as error:
        return f"{error.message}, so the job's whole environment becomes an error", form
    for name, entry in entries.items():
        if found := re.search(r"^\w+=[^=\s]*([;,])[A-Za-z_]\w*=", entry):
            return f"`{found[1]}` does not separate entries, so the rest is part of {name}", form
        if entry.endswith(",") and entry != words[-1]:
            return f"the `,` is part of the value of {name}", form
    return None
