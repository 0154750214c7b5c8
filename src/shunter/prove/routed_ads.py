"""Compare two symbolic routed ads, over every attribute name that a job may have.

Only finitely many names need comparing. An attribute that neither side writes, and that no pattern moves,
stays as it came. Those that patterns move stay alike as long as both sides make the same moves.
"""

import re
from collections.abc import Iterator

from shunter.analysis.attributes import JOB_ATTRIBUTES
from shunter.smt.moves import PatternMove
from shunter.smt.opaque import same_case, unknown_condition
from shunter.smt.routing import Routed
from shunter.smt.solver import Solver, Undecided
from shunter.smt.state import PLACEHOLDER, Expression, State, Stored, Unmodelled
from shunter.smt.terms import FALSE, TRUE, Term, all_of, differ


def keys_to_compare(old: Routed, new: Routed) -> list[str]:
    """List the attributes to compare between two symbolic routed ads.

    They are all that either side writes by name, and sample names for each COPY, RENAME or DELETE by pattern.
    """
    moves = old.pattern_moves + new.pattern_moves
    keys = old.state.written | new.state.written | {key for move in moves for key in _samples(move)}
    for move in moves:
        keys |= {target for key in keys if (target := move.target(key))}
    return sorted(keys)


def _samples(move: PatternMove) -> Iterator[str]:
    words = [word.lower() for word in re.findall(r"[A-Za-z_]\w*", move.pattern)]
    names = [*JOB_ATTRIBUTES, *(f"{word}{end}" for word in words for end in ("x", "1", "")), "x"]
    yield from [name for name in names if move.matches(name)][:1]


def unlike_pattern_moves(solver: Solver, old: Routed, new: Routed) -> Undecided | None:
    """Check that two routes run the same COPY, RENAME and DELETE statements with regular expressions.

    Returns None if they provably do, for the same jobs. Otherwise it returns `Undecided`, since comparing
    sample attributes then proves nothing about the rest.
    """
    for index in range(max(len(old.pattern_moves), len(new.pattern_moves))):
        pair = old.pattern_moves[index : index + 1] + new.pattern_moves[index : index + 1]
        texts = {(move.keyword, move.pattern, move.options, move.template.lower()) for move in pair}
        if len(pair) < 2 or len(texts) > 1 or not solver.is_impossible(differ(pair[0].guard, pair[1].guard)):
            return Undecided(
                f"a {pair[-1].keyword} by pattern that the two sides do not share", pair[-1].span
            )
    return None


def differs(old: State, new: State, key: str) -> Term:
    """Return the condition under which an attribute may differ between the two symbolic ads."""
    before, after = old.attribute(key), new.attribute(key)
    if before == after:
        return FALSE
    return ~before.where(lambda one: after.where(lambda other: _same(old, one, other)))


def _same(state: State, one: Stored, other: Stored) -> Term:
    if one == other:
        return TRUE
    if isinstance(one, Term) and isinstance(other, Term):
        return same_case(one, other)
    for unknown in one, other:
        if isinstance(unknown, Unmodelled):
            return unknown_condition(("same", one, other), unknown.construct, unknown.span)
    texts = [PLACEHOLDER.split(each.line) if isinstance(each, Expression) else [] for each in (one, other)]
    if max(map(len, texts)) == 1:
        return FALSE
    holes = [[state.placeholders.holes[name] for name in text[1::2]] for text in texts]
    if texts[0][::2] != texts[1][::2] or any(hole.source for hole in holes[0] + holes[1]):
        return unknown_condition(
            ("same", one, other), "two expressions with the job's text in different places"
        )
    return all_of(
        left.where(lambda case, right=right: right.where(lambda each: same_case(case, each)))
        for (_, left), (_, right) in zip(*holes, strict=True)
    )
