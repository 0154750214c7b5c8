"""COPY, RENAME and DELETE on the symbolic state, by name and by pattern.

A pattern ranges over names that the job may have and no configuration mentions. So its effect is worked out
backwards, when an attribute is read: which name, if any, would have been moved to this one?
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.syntax.plain import is_attribute_name
from shunter.diagnostics import Span
from shunter.smt.opaque import unknown_condition
from shunter.smt.state import State, Stored, Unmodelled
from shunter.smt.terms import Term
from shunter.smt.values import ABSENT, Union, choose
from shunter.transform.moves import fill_groups
from shunter.transform.statements import Move

_ABSENT = Union.of(ABSENT)
# Patterns that match a name from end to end, so that `\0` is the name.
_WHOLE_NAME = re.compile(
    r"(?:\^|\(?\.[*+])(?:[^|()]|\((?!\?)[^()]*\))*(?:(?<!\\)(?:\.[*+]\)?|\$))|\(?\.[*+]\)?"
)
# Patterns in which `\1` is the name less some fixed text.
_ONE_GROUP = re.compile(r"\^(\w*)\((?:\w*\.[*+]\)\$?|[^()]*\)(\w*)\$)")


@lru_cache(maxsize=1 << 12)
def _groups(pattern: str, options: str, key: str) -> tuple[str, ...] | None:
    return compile_pattern(pattern, options).search(key)


class PatternMove(NamedTuple):
    """A COPY, RENAME or DELETE by pattern, made wherever `guard` holds. `template` gives the new name."""

    keyword: str
    pattern: str
    options: str
    template: str
    guard: Term
    span: Span

    def matches(self, key: str) -> bool:
        """Whether the statement's regular expression matches this attribute name."""
        return _groups(self.pattern, self.options, key) is not None

    def target(self, key: str) -> str | None:
        """Return the lower-case name to which the attribute `key` is copied or renamed.

        Returns None if the pattern does not match `key`, or the new name is not a valid one.
        """
        groups = _groups(self.pattern, self.options, key)
        name = fill_groups(self.template, groups) if groups else ""
        return name.lower() if is_attribute_name(name) else None

    def removes(self, key: str) -> bool:
        """Whether an attribute of this name is taken away. RENAME skips one whose new name is invalid."""
        return (
            self.matches(key)
            if self.keyword == "DELETE"
            else self.keyword == "RENAME" and bool(self.target(key))
        )

    def sources(self, key: str) -> tuple[list[str], bool]:
        """Return the names that this move copies to `key`, and whether that list is surely complete."""
        pieces = re.split(r"\\([0-9])", self.template.lower())
        found = re.fullmatch("(.*)".join(map(re.escape, pieces[::2])), key)
        if not found or not self.template:
            return [], True
        name, is_complete = found[1] if pieces[1:] else re.sub(r"\W", "", self.pattern).lower(), False
        if pieces[1::2] == ["0"]:
            is_complete = _WHOLE_NAME.fullmatch(self.pattern) is not None
        elif pieces[1::2] == ["1"] and (shape := _ONE_GROUP.fullmatch(self.pattern)):
            name, is_complete = f"{shape[1]}{name}{shape[2] or ''}".lower(), True
        return [name] if self.target(name) == key else [], is_complete and set(self.options) <= {"i"}


def move(state: State, statement: Move, target: str, guard: Term) -> PatternMove | None:
    """Apply a COPY, RENAME or DELETE to the symbolic state, wherever `guard` holds.

    `target` is the new name, with its macros expanded. Returns a `PatternMove` if the statement has a valid
    pattern, and otherwise None.
    """
    if statement.options is None:
        _move_one(state, statement, target, guard)
        return None
    # No name holds a line break, so these two endings mean the same.
    pattern = re.sub(r"(?<!\\)(\.[*+]\)?)\$\Z", r"\1", statement.name.text)
    try:
        compile_pattern(pattern, statement.options)
    except PatternError:
        return None
    made = PatternMove(statement.keyword, pattern, statement.options, target, guard, statement.span)
    identity = made._replace(span=Span("", 0)), state.identity(made.matches)
    targets = {name: made.target(name) for name in state.written if made.matches(name)}

    def after(before: Callable[[str], Union[Stored]], key: str) -> Union[Stored]:
        sources, is_complete = made.sources(key)
        sources = sorted({*sources, *(name for name, new in targets.items() if new == key)})
        result = _ABSENT if made.removes(key) else before(key)
        for source in sources:
            result = choose(before(source).guard(ABSENT), result, before(source))
        # Moves apply in order of name, so one attribute can overwrite another that is yet to be moved.
        minds_order = len(sources) > 1 or any(
            made.sources(source) != ([], True) or (made.matches(key) and key != source) for source in sources
        )
        if minds_order or not is_complete or re.search(r"\(\?[\w-]*[-^]|\\[pP]", pattern):
            unknown = Unmodelled((identity, key), f"{made.keyword} with such a pattern", made.span)
            is_other = unknown_condition((unknown.key, "other"), unknown.construct, unknown.span)
            is_gone = unknown_condition((unknown.key, "gone"), unknown.construct, unknown.span)
            result = choose(is_other, choose(is_gone, _ABSENT, Union.of(unknown)), result)
        return choose(guard, result, before(key))

    state.written.update(filter(None, targets.values()))
    state.rewrite_all(identity, after)
    return made


def _move_one(state: State, statement: Move, target: str, guard: Term) -> None:
    key = statement.name.text.lower()
    state.job.note_use(statement.name.text)
    if statement.keyword == "DELETE":
        state.store(guard, key, _ABSENT)
    elif is_attribute_name(target):
        state.job.note_use(target)
        moved = state.attribute(key)
        if statement.keyword == "RENAME":
            state.store(guard, key, _ABSENT)
        state.store(
            guard, target.lower(), choose(moved.guard(ABSENT), state.attribute(target.lower()), moved)
        )
