"""Static checks on a transform: which statements can be reached, and which can never do anything."""

import re
from collections.abc import Iterable, Iterator

from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.plain import is_attribute_name
from shunter.config.conditions import ConditionError, condition_holds
from shunter.config.errors import excerpt
from shunter.config.masking import mask_macros
from shunter.config.scope import ReleaseScope
from shunter.config.text import SourceText
from shunter.diagnostics import Finding
from shunter.release import Release
from shunter.transform.statements import Arm, Branch, Move, Statement, Write
from shunter.transform.taint import parse_statement_value

_RULE = "statement-dropped"
_CANNOT_END = tuple("+-*/%<>=!&|^~?:,;([{")


def reachable_arms(branch: Branch) -> Iterator[Arm]:
    """Yield the `if`, `elif` and `else` arms that some job could take.

    Arms that a constant condition rules out, such as `if false` or a version test, are left out.
    """
    for arm in branch.arms:
        verdict = True if arm.condition is None else _constant_verdict(arm.condition.text, branch.release)
        if verdict is not False:
            yield arm
        if verdict:
            return


def reachable(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement that some job could reach, in the order written."""
    for statement in statements:
        yield statement
        for arm in reachable_arms(statement) if isinstance(statement, Branch) else ():
            yield from reachable(arm.body)


def _constant_verdict(condition: str, release: Release) -> bool | None:
    try:
        is_open = "$" in condition or "defined" in condition.lower()
        return None if is_open else condition_holds(condition, ReleaseScope(release))
    except ConditionError:
        return None


def check_statement(statement: Write | Move) -> Finding | None:
    """Return a finding if a statement can never work, as when its value does not parse, or else None.

    HTCondor skips such a statement and still routes the job.
    """
    return _check_write(statement) if isinstance(statement, Write) else _check_move(statement)


def syntax_finding(what: str, source: SourceText, error: ParseError, rule: str = "bad-statement") -> Finding:
    """The finding for a parse error in `source`, which the message calls `what`."""
    start = min(error.offset, max(source.size - 1, 0))
    span = source.span(start, start + max(error.length, 1))
    return Finding(rule, "error", f"{what} does not parse", span, error.message, help=error.help)


def _check_write(write: Write) -> Finding | None:
    what = f"the value of {write.keyword} {write.name.text}"
    if not write.name.text:
        return Finding(_RULE, "error", f"{write.keyword} names no attribute", write.span)
    text, first_unknown = _masked(write.value.text)
    try:
        parse_statement_value(text, write.evaluates)
    except ParseError as error:
        is_unfinished = text.endswith(_CANNOT_END) and not write.evaluates and "?" not in text
        if error.offset + error.length < first_unknown or first_unknown > len(text) or is_unfinished:
            return syntax_finding(what, write.value, error, _RULE)
    return None


def _masked(text: str) -> tuple[str, int]:
    """The text with its macros masked, and how much of it no macro outside quotes can change."""
    masked = mask_macros(text)
    done = quotes = 0
    for macro in masked.outermost():
        before, done = text[done : macro.start], macro.end
        quotes += before.count('"') - before.count('\\"')
        if quotes % 2 == 0:
            return masked.text, macro.start
    return masked.text, len(text) + 1


def _check_move(move: Move) -> Finding | None:
    if move.options is not None:
        try:
            compile_pattern(move.name.text, move.options)
        except PatternError as error:
            return Finding(
                _RULE, "error", "this regular expression is invalid", move.name.span(), error.message
            )
    target = move.target.text
    example = target if move.options is None else re.sub(r"\\\d", "x", target)
    if move.keyword == "DELETE" or "$" in target or is_attribute_name(example):
        return None
    return Finding(_RULE, "error", f"{excerpt(target)} is not an attribute name", move.target.span())
