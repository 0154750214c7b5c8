"""Rules for `if` and `else`, and for lines that stand in a branch but do not depend on it."""

import re
from collections.abc import Iterator

from shunter.analysis.def_use import Step, attribute
from shunter.classad.analysis.types import Type
from shunter.config.syntax import logical_lines
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, warning
from shunter.lint.edits import replaced, wrapped
from shunter.lint.site import Site
from shunter.lint.vocabulary import COMMON, ROUTE_SETTINGS
from shunter.transform.statements import Branch, walk


def misread_branches(site: Site) -> Iterator[Finding]:
    """Report `if` and `else` lines that HTCondor reads differently from how they look.

    `else if` is a plain `else`. `if defined X` asks only whether a variable X exists, so it is wrong for a
    job attribute without `MY.`, for `$(MY.X)`, and for a variable that is always set to true or false.
    """
    for transform in site.stages:
        branches = (each for each in walk(transform.statements) if isinstance(each, Branch))
        for arm in (arm for branch in branches for arm in branch.arms if site.wrote(arm.span)):
            if found := re.match(r"(?i)else\s+if\b", arm.source.text):
                source = arm.source.slice(*found.span())
                message = "`else if` is read as a plain `else`, and its test is ignored"
                yield _finding(message, source, "write `elif`")._replace(fix=replaced(source, "elif"))
    for step in site.steps:
        found = re.fullmatch(r"(?i)!?\s*defined\s+(?:(\w+)|(\$\(MY\.\w+\)))", step.value.source.text)
        if step.keyword != "IF" or not found:
            continue
        source = step.value.source.slice(*found.span(found.lastindex or 0))
        if found[2]:
            meant = found[2][2:-1]
            message = "this asks for a variable whose name is the attribute's value"
            yield _finding(message, source, f"write `{meant}`")._replace(fix=replaced(source, meant))
        elif (writers := site.flow.earlier_writers(found[1].lower(), step)) and all(
            each.keyword == "EVALMACRO" and not each.path and site.formula_at(each).type() == Type.BOOLEAN
            for each in writers
        ):
            message = f"{found[1]} is defined even when it is false, so this always holds"
            yield _finding(message, source, f"write `if $({found[1]})`")
        elif _is_only_an_attribute(site, step, found[1]):
            message = f"this asks for a variable {found[1]}, which nothing sets, and not for the attribute"
            yield _finding(message, source, f"write `MY.{found[1]}`")._replace(fix=wrapped(source, "MY."))


def _finding(message: str, source: SourceText, help: str) -> Finding:
    return warning("bad-condition", message, source.span(), help)


def _is_only_an_attribute(site: Site, step: Step, name: str) -> bool:
    key = name.lower()
    is_attribute = key in COMMON or any(each.key for each in site.flow.earlier_writers(attribute(key), step))
    return (
        is_attribute
        and not site.flow.writers(key)
        and site.config.raw(key) is None
        and key not in ROUTE_SETTINGS
    )


def lines_fixed_at_load(site: Site) -> Iterator[Finding]:
    """Report lines that seem to depend on the job, but that HTCondor settles when it loads the route.

    These are REQUIREMENTS or UNIVERSE inside an `if`, and a route setting whose value depends on the job.
    """
    for transform in site.stages:
        depth = 0
        for line in (
            logical_lines(transform.source)
            if any(isinstance(each, Branch) for each in transform.statements)
            else ()
        ):
            word = re.match(r"\w*(?!\w|\s*=)", line.text)
            keyword = word[0].upper() if word else ""
            depth += {"IF": 1, "ENDIF": -1}.get(keyword, 0)
            if (
                depth > 0
                and not transform.findings
                and keyword in ("REQUIREMENTS", "UNIVERSE")
                and site.wrote(line.span())
            ):
                message = f"{keyword} always counts, whatever the `if` around it says"
                yield warning("dead-write", message, line.span(0, len(keyword)), "move it out of the branch")
    for step in site.steps:
        is_in_route = step.route is not None and not step.route.findings
        if is_in_route and step.keyword == "=" and step.key in ROUTE_SETTINGS and _depends_on_job(site, step):
            message = f"{step.name.text} is fixed when the route is loaded, with no job"
            help = "use `SET GridResource`" if step.key == "gridresource" else "make a route for each case"
            yield warning("dead-write", message, step.name.span(), help)


def _depends_on_job(site: Site, step: Step) -> bool:
    arms = [arm for branch, _ in step.path if branch for arm in branch.arms]
    tests = [each for each in site.stages[step.transform].steps if any(each.subject is arm for arm in arms)]
    return any(
        use.is_attribute
        or any(each.keyword == "EVALMACRO" for each in site.flow.writers(use.key, step.route))
        for reader in (step, *tests)
        for use in reader.uses
    )
