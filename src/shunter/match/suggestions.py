"""Changes to a job that might make it start. They are guesses until the changed job has been matched."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad, line_name, line_node, make_line, value_line
from shunter.classad.analysis.clauses import Clause
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.eval.scope import BUILT_IN_NAMES, line_code, weigh_code
from shunter.classad.private import is_private
from shunter.classad.syntax.nodes import Binary, Literal, Node, Reference, references, rewrite, unwrap, walk
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value, unparse
from shunter.classad.values import Value
from shunter.match.ads import STANDARD_RESOURCES, as_number, number, whole
from shunter.match.clause_results import Survey, Tally
from shunter.match.conjuncts import Conjunct, names_slot
from shunter.match.devices import device_counts, device_values, tested_devices
from shunter.match.memo import Memo
from shunter.match.overlays import edited
from shunter.match.slots import Mask
from shunter.match.wording import shortened
from shunter.submit.commands import COMMANDS
from shunter.submit.host import this_host
from shunter.submit.requirements import OPSYS_NAMES
from shunter.submit.resources import GPU_LIMITS

_MAX_EDITS = 4
_MAX_GUESSES = 16
_COMPARISONS = ("==", "=?=", ">=", ">", "<=", "<")
_REQUESTS = tuple(f"request{name.lower()}" for name in STANDARD_RESOURCES)
# What the schedd or submit decides, and a job cannot claim for itself.
_FIXED = (
    *("owner", "user", "osuser", "x509", "authtoken", "requirements", "clusterid", "procid", "globaljobid"),
    *("qdate", "jobuniverse", "jobstatus", "filesystemdomain", "num", "last", "_"),
    *("cmd", "iwd", "imagesize", "diskusage"),
)
# `accounting_group` adds the user to AccountingGroup, so that attribute is set with a `+` line.
_SET_BY = {"acctgroup": "accounting_group"} | {
    known.attribute.lower(): command for command, known in COMMANDS.items() if command.startswith("gpus_m")
}


class Edit(NamedTuple):
    """`advice` is in the terms of a submit file. `clause` is what the edited clause has become."""

    advice: str
    lines: dict[str, str | None]
    clause: Conjunct | None = None


class Plan(NamedTuple):
    changes: tuple[str, ...]
    lines: Mapping[str, str | None]


def set_attribute(name: str, new: Value) -> Edit:
    key, text = name.lower(), format_value(new, old=True)
    return Edit(f"set `{_command(name)} = {new if key in _SET_BY else text}`", {key: value_line(name, new)})


def _command(attribute: str) -> str:
    key = attribute.lower()
    if key.startswith("request") and not key.startswith("requested"):
        return f"request_{key.removeprefix('request')}"
    return _SET_BY.get(key, f"+{attribute}")


def replace_clause(job: Ad, clause: Conjunct, new: Node, advice: str) -> Edit:
    key, text = clause.within.lower(), unparse(new, old=True)
    line = job.lines.get(key)
    lines: dict[str, str | None] = {key: _rewritten[line, clause.node, new]} if line else {}
    return Edit(advice, lines, clause._replace(text=text, node=new))


def _rewrite_line(change: tuple[str, Node, Node]) -> str:
    line, old, new = change
    return make_line(
        line_name(line), rewrite(line_node(line), lambda node: new if _is_same(node, old) else node)
    )


_rewritten = Cache(_rewrite_line, lambda change: weigh_code(change[0]))


def _is_same(one: Node, other: Node) -> bool:
    return one.end - one.start == other.end - other.start and one == other


class Planner:
    """Suggests changes for one survey's slots. `gentle` changes only requests."""

    def __init__(self, survey: Survey, *, gentle: bool) -> None:
        self._survey, self._gentle = survey, gentle
        self._mendings: Memo[list[tuple[Edit, Tally]]] = Memo()

    def plans(self, job: Ad, tallies: Sequence[Tally], among: Mask) -> Iterator[Plan]:
        """Keep as many clauses as some slot meets, and bend the others."""
        rigid: list[Tally] = []
        pliable: list[Tally] = []
        for tally in tallies:
            if tally.blocks & among:
                (rigid if _is_rigid(tally) else pliable).append(tally)
        tried = []
        for order in pliable, pliable[::-1]:
            near, unmet = among, []
            for tally in rigid + order:
                if near & ~tally.blocks:
                    near &= ~tally.blocks
                else:
                    unmet.append(tally)
            if (near, unmet) not in tried and (plan := self._plan(job, unmet, near)):
                yield plan
            tried.append((near, unmet))

    def _plan(self, job: Ad, unmet: list[Tally], near: Mask) -> Plan | None:
        changes: list[Edit] = []
        lines: dict[str, str | None] = {}
        changed = job
        for tally in unmet:
            if lines:
                tally = self._survey.tally(tally.clause, changed)
            if not near & ~tally.blocks:
                if len(changes) == _MAX_EDITS or not (mended := self._mending(changed, tally, near)):
                    return None
                edit, tally = mended[0]
                changes = [*(old for old in changes if not _undoes(edit, old)), edit]
                lines |= edit.lines
                changed = edited(job, lines)
            near &= ~tally.blocks
        return Plan(tuple([edit.advice for edit in changes]), lines) if changes else None

    def _mending(self, job: Ad, tally: Tally, near: Mask) -> list[tuple[Edit, Tally]]:
        """The first guess, if any, that makes the clause hold on one of these slots, and the new tally."""

        def find(seen: Ad) -> list[tuple[Edit, Tally]]:
            for edit in islice(_guesses(self._survey, seen, tally, near, self._gentle), _MAX_GUESSES):
                new = self._survey.tally(edit.clause or tally.clause, edited(seen, edit.lines))
                if near & ~new.blocks:
                    return [(edit, new)]
            return []

        # A request that is too large is lowered to what is on offer, however large it is.
        asking = tally.typical(job) if tally.clause.appended else job
        return self._mendings.result(asking, find, (tally, near), 2 * tally.weight)


def _is_rigid(tally: Tally) -> bool:
    is_own = tally.clause.side == "job" and not tally.clause.appended
    return not is_own and all(key.startswith(_FIXED) for key in tally.outcome.job_keys)


def _undoes(edit: Edit, earlier: Edit) -> bool:
    return earlier.clause is None and earlier.lines.keys() <= edit.lines.keys()


def _guesses(survey: Survey, job: Ad, tally: Tally, near: Mask, gentle: bool) -> Iterator[Edit]:
    clause, outcome = tally.clause, tally.outcome
    offered = [found for key in outcome.slot_keys[:_MAX_GUESSES] for found in _offered(survey, key, near)]
    written = {reference.name.lower(): reference.name for reference in references(clause.node)}
    is_own = clause.side == "job" and not clause.appended
    if is_own and not gentle:
        yield from _respellings(survey, job, clause, near)
    if resource := tested_devices(clause, job):
        offered += [*device_counts(survey, resource, near), 1]
        if not gentle:
            yield from _device_changes(survey, job, clause, resource, near)
    for key in outcome.job_keys[:_MAX_GUESSES]:
        is_free = not gentle and (key in job or not is_own) and key in written
        if key.startswith("request") or (is_free and not key.startswith((*_FIXED, "require"))):
            name = job.spelling(written.get(key, key))
            for new in _nearest(
                attribute_or_error(job, key), [*offered, *_literals(clause.node), True, False]
            ):
                if not key.startswith("request") or (as_number(new) or 0) > 0:
                    yield set_attribute(name, new)
    if clause.side == "job" and not gentle:
        yield from _rewordings(job, clause, offered)


def _device_changes(survey: Survey, job: Ad, clause: Conjunct, resource: str, near: Mask) -> Iterator[Edit]:
    demand = f"Require{resource}"
    names = {reference.name.lower() for reference in references(job.node(demand) or Literal(True))}
    limits = [(name, limit) for name, _, limit in GPU_LIMITS if limit.lower() in names]
    for name, limit in limits:
        offered = device_values(survey, resource, name, near)
        for new in _nearest(attribute_or_error(job, limit), offered)[:_MAX_EDITS]:
            yield set_attribute(limit, new)
    if not limits:
        counted = parse(f"TARGET.{resource} >= Request{resource}")
        edit = replace_clause(job, clause, counted, f"remove `require_{resource.lower()}`")
        yield edit._replace(lines={**edit.lines, demand.lower(): None})


def _offered(survey: Survey, key: str, near: Mask) -> list[Value]:
    """The extremes of the slots' numbers, and their commonest other values."""
    if is_private(key):
        return []
    lines = Counter(filter(None, survey.slots.pick(survey.slots.column(key), near)))
    values = [code for line, _ in lines.most_common() if not callable(code := line_code[line])]
    numbers = [amount for amount in map(as_number, values) if amount is not None]
    return [whole(max(numbers)), whole(min(numbers))] if numbers else values[:2]


def _literals(node: Node) -> list[Value]:
    values: list[Value] = []
    for part in walk(node):
        if type(part) is Literal and type(found := part.value) in (int, float, str, bool):
            values += [found, found - 1, found + 1] if type(found) is int else [found]
    return values


def _nearest(old: Value, candidates: Iterable[Value]) -> list[Value]:
    """Values of the same kind as the old one, the least change first."""
    distinct = list({(type(new), new): new for new in candidates}.values())
    if (amount := as_number(old)) is not None:
        numbers = [new for new in map(as_number, distinct) if new is not None and new != amount]
        numbers.sort(key=lambda new: abs(new - amount))
        return [*numbers]
    return [new for new in distinct if type(new) is type(old)] or distinct


def _respellings(survey: Survey, job: Ad, clause: Conjunct, near: Mask) -> Iterator[Edit]:
    slot = survey.slots.first(near)
    for reference in islice(references(clause.node), _MAX_GUESSES):
        key = reference.name.lower()
        if names_slot(reference, "job", job) and key not in BUILT_IN_NAMES and not survey.slots.has(key):
            for close in survey.slots.similar[key, near & -near]:
                name = line_name(slot.lines[close])
                new = _replaced(clause.node, reference, Reference(name, reference.scope))
                yield replace_clause(job, clause, new, f"write `{name}` for `{reference.name}`")
            if not reference.prefix and "==" in clause.text:
                new = _replaced(clause.node, reference, Literal(reference.name))
                yield replace_clause(job, clause, new, f'write `"{reference.name}"` for `{reference.name}`')


def _replaced(node: Node, old: Reference, new: Node) -> Node:
    return rewrite(node, lambda part: new if type(part) is Reference and part == old else part)


def _rewordings(job: Ad, clause: Conjunct, offered: list[Value]) -> Iterator[Edit]:
    node, old = clause.node, shortened(clause.text)
    if type(node) is Binary and node.op in _COMPARISONS and type(bound := unwrap(node.right)) is Literal:
        op = node.op + "=" if node.op in "<>" else node.op
        for found in _nearest(bound.value, offered):
            new = Binary(op, node.left, parse(format_value(found)))
            text = unparse(new, old=True)
            # Naming an attribute keeps submit from appending its own test of it.
            advice = f"add `{text}` to `requirements`" if clause.appended else f"change `{old}` to `{text}`"
            if not clause.appended or "TARGET.Arch" in old or "TARGET.OpSys" in old:
                yield replace_clause(job, clause, new, advice)
    if not clause.appended:
        yield replace_clause(job, clause, _appended_without(job, node), f"remove `{old}`")
    elif clause.text == "TARGET.FileSystemDomain == MY.FileSystemDomain":
        yield replace_clause(
            job, clause, parse("TARGET.HasFileTransfer"), "set `should_transfer_files = YES`"
        )
    else:
        for reference in references(node):
            key = reference.name.lower()
            if key.startswith("request") and key not in _REQUESTS:
                edit = replace_clause(job, clause, Literal(True), f"remove `{_command(reference.name)}`")
                yield edit._replace(lines={**edit.lines, key: None})


def _appended_without(job: Ad, clause: Node) -> Node:
    """The tests that submit leaves out because this clause mentions their attributes."""
    names = {reference.name.lower() for reference in references(clause)}
    tests = [
        f"TARGET.{name} >= Request{name}"
        for name in sorted(names)
        if (number(job, f"Request{name}") or 0) > 0
    ]
    if "arch" in names:
        tests.append(f'TARGET.Arch == "{this_host().arch}"')
    if names & OPSYS_NAMES:
        tests.append(f'TARGET.OpSys == "{this_host().opsys}"')
    return parse(" && ".join(tests) or "true")


def resizings(job: Ad, slot: Ad, refusal: Clause) -> Iterator[Plan]:
    """For a dynamic slot that refuses the job: requests that would make a different slot."""
    for culprit in refusal.culprits():
        names = {reference.name.lower() for reference in references(culprit.node)}
        amounts = [*_literals(culprit.node), *(reading.value for reading in culprit.readings)]
        for resource in STANDARD_RESOURCES:
            if not names.isdisjoint(f"{prefix}{resource.lower()}" for prefix in ("", "request", "totalslot")):
                request = f"Request{resource}"
                for new in _nearest(number(job, request, slot) or 0, amounts)[:_MAX_GUESSES]:
                    if (as_number(new) or 0) > 0:
                        edit = set_attribute(request, new)
                        yield Plan((edit.advice,), edit.lines)
