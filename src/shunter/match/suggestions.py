"""Propose changes to a job that might make it start. `matcher` tries each one before it is shown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import AdView, Edits, line_name, line_node, make_line, value_line
from shunter.classad.analysis.clauses import Clause
from shunter.classad.eval.evaluation import attribute_or_error, number_attribute
from shunter.classad.eval.scope import BUILT_IN_NAMES, line_code, weigh_code
from shunter.classad.private import is_private
from shunter.classad.syntax.nodes import Binary, Literal, Node, Reference, references, rewrite, unwrap, walk
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value, unparse
from shunter.classad.values import Value, as_number
from shunter.classad.views import overlay
from shunter.match.ads import STANDARD_RESOURCES, whole
from shunter.match.clause_results import ClauseEvaluator, ClauseResult, match_memo
from shunter.match.conjuncts import Conjunct, names_slot
from shunter.match.devices import device_counts, device_values, tested_devices
from shunter.match.slots import Mask
from shunter.match.wording import shortened
from shunter.memo import ReadSetMemo
from shunter.submit.command_table import COMMANDS
from shunter.submit.commands.requirements import OPSYS_NAMES
from shunter.submit.commands.resources import GPU_LIMITS
from shunter.submit.host import this_host

_MAX_EDITS = 4
_MAX_CANDIDATES = 16
_COMPARISONS = ("==", "=?=", ">=", ">", "<=", "<")
_ONE_PER_MACHINE = "!member(MY.User,TARGET.ChildRemoteUser)"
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


class JobEdit(NamedTuple):
    """One proposed change to a job.

    `advice` says what to change in the submit file, and `edits` are the new lines for the ad. `clause` is the
    rewritten clause, or None if the change only sets an attribute.
    """

    advice: str
    edits: Edits
    clause: Conjunct | None = None


class Plan(NamedTuple):
    """Changes to make together: the advice for each, and their edits to the ad."""

    changes: tuple[str, ...]
    edits: Mapping[str, str | None]


def set_attribute(name: str, new: Value) -> JobEdit:
    """Return a proposal to set the job's attribute `name` to `new`, with advice for the submit file."""
    key, text = name.lower(), format_value(new, old=True)
    return JobEdit(
        f"set `{_command(name)} = {new if key in _SET_BY else text}`", {key: value_line(name, new)}
    )


def _command(attribute: str) -> str:
    """The submit command that sets an attribute."""
    key = attribute.lower()
    if key.startswith("request") and not key.startswith("requested"):
        return f"request_{key.removeprefix('request')}"
    return _SET_BY.get(key, f"+{attribute}")


def replace_clause(job: AdView, clause: Conjunct, new: Node, advice: str) -> JobEdit:
    """The change that puts a new expression in place of one clause."""
    key, text = clause.within.lower(), unparse(new, old=True)
    line = job.line(key)
    lines: Edits = {key: _rewritten[line, clause.node, new]} if line else {}
    return JobEdit(advice, lines, clause._replace(text=text, node=new))


def _rewrite_line(change: tuple[str, Node, Node]) -> str:
    line, old, new = change
    return make_line(
        line_name(line), rewrite(line_node(line), lambda node: new if _is_same(node, old) else node)
    )


_rewritten = Cache(_rewrite_line, lambda change: weigh_code(change[0]))


def _is_same(one: Node, other: Node) -> bool:
    return one.end - one.start == other.end - other.start and one == other


class Planner:
    """Proposes changes to a job that might make it match the `evaluator`'s slots.

    With `requests_only`, it changes only resource requests, such as RequestMemory.
    """

    def __init__(self, evaluator: ClauseEvaluator, *, requests_only: bool) -> None:
        self._evaluator, self._requests_only = evaluator, requests_only
        self._repairs: ReadSetMemo[list[tuple[JobEdit, ClauseResult]]] = match_memo()

    def plans(self, job: AdView, results: Sequence[ClauseResult], among: Mask) -> Iterator[Plan]:
        """Yield sets of changes that might make the job match some of the slots in `among`.

        Each picks slots that already meet as many clauses as they can, and changes the job to meet the rest.
        """
        fixed: list[ClauseResult] = []
        changeable: list[ClauseResult] = []
        for result in results:
            if result.blocks & among:
                (fixed if _is_fixed(result) else changeable).append(result)
        tried = []
        for order in changeable, changeable[::-1]:
            near, unmet = among, []
            for result in fixed + order:
                if near & ~result.blocks:
                    near &= ~result.blocks
                else:
                    unmet.append(result)
            if (near, unmet) not in tried and (plan := self._plan(job, unmet, near)):
                yield plan
            tried.append((near, unmet))

    def _plan(self, job: AdView, unmet: list[ClauseResult], near: Mask) -> Plan | None:
        changes: list[JobEdit] = []
        lines: Edits = {}
        changed = job
        for result in unmet:
            if lines:
                result = self._evaluator.result(result.clause, changed)
            if not near & ~result.blocks:
                if len(changes) == _MAX_EDITS or not (repaired := self._repair(changed, result, near)):
                    return None
                edit, result = repaired[0]
                changes = [*(old for old in changes if not _undoes(edit, old)), edit]
                lines |= edit.edits
                changed = overlay(job, lines)
            near &= ~result.blocks
        return Plan(tuple([edit.advice for edit in changes]), lines) if changes else None

    def _repair(self, job: AdView, result: ClauseResult, near: Mask) -> list[tuple[JobEdit, ClauseResult]]:
        """The first change, if any, that makes the clause hold on one of these slots, with its result."""

        def find(seen: AdView) -> list[tuple[JobEdit, ClauseResult]]:
            for edit in islice(
                _candidate_edits(self._evaluator, seen, result, near, self._requests_only), _MAX_CANDIDATES
            ):
                new = self._evaluator.result(edit.clause or result.clause, overlay(seen, edit.edits))
                if near & ~new.blocks:
                    return [(edit, new)]
            return []

        # A request that is too large is lowered to what is on offer, however large it is.
        asking = result.with_sample(job) if result.clause.appended else job
        return self._repairs.result(asking, find, (result, near), 2 * result.weight)


def _is_fixed(result: ClauseResult) -> bool:
    """Whether the job's author has no way to change what the clause reads."""
    is_own = result.clause.side == "job" and not result.clause.appended
    return not is_own and all(key.startswith(_FIXED) for key in result.values.job_keys)


def _undoes(edit: JobEdit, earlier: JobEdit) -> bool:
    return earlier.clause is None and earlier.edits.keys() <= edit.edits.keys()


def _candidate_edits(
    evaluator: ClauseEvaluator, job: AdView, result: ClauseResult, near: Mask, requests_only: bool
) -> Iterator[JobEdit]:
    """Changes that might make the clause hold on the slots `near`, the smallest first."""
    clause, values = result.clause, result.values
    offered = [
        found for key in values.slot_keys[:_MAX_CANDIDATES] for found in _offered(evaluator, key, near)
    ]
    written = {reference.name.lower(): reference.name for reference in references(clause.node)}
    is_own = clause.side == "job" and not clause.appended
    if is_own and not requests_only:
        if "childremoteuser" in values.slot_keys:
            advice = f"change `{shortened(clause.text)}` to `{_ONE_PER_MACHINE}`, for one job on each machine"
            yield replace_clause(job, clause, parse(_ONE_PER_MACHINE), advice)
        yield from _respellings(evaluator, job, clause, near)
    if resource := tested_devices(clause, job):
        offered += [*device_counts(evaluator, resource, near), 1]
        if not requests_only:
            yield from _device_changes(evaluator, job, clause, resource, near)
    for key in values.job_keys[:_MAX_CANDIDATES]:
        is_free = not requests_only and (key in job or not is_own) and key in written
        if key.startswith("request") or (is_free and not key.startswith((*_FIXED, "require"))):
            name = job.spelling(written.get(key, key))
            for new in _nearest(
                attribute_or_error(job, key), [*offered, *_literals(clause.node), True, False]
            ):
                if not key.startswith("request") or (as_number(new) or 0) > 0:
                    yield set_attribute(name, new)
    if clause.side == "job" and not requests_only:
        yield from _rewordings(job, clause, offered)


def _device_changes(
    evaluator: ClauseEvaluator, job: AdView, clause: Conjunct, resource: str, near: Mask
) -> Iterator[JobEdit]:
    demand = f"Require{resource}"
    names = {reference.name.lower() for reference in references(job.node(demand) or Literal(True))}
    limits = [(name, limit) for name, _, limit in GPU_LIMITS if limit.lower() in names]
    for name, limit in limits:
        offered = device_values(evaluator, resource, name, near)
        for new in _nearest(attribute_or_error(job, limit), offered)[:_MAX_EDITS]:
            yield set_attribute(limit, new)
    if not limits:
        counted = parse(f"TARGET.{resource} >= Request{resource}")
        edit = replace_clause(job, clause, counted, f"remove `require_{resource.lower()}`")
        yield edit._replace(edits={**edit.edits, demand.lower(): None})


def _offered(evaluator: ClauseEvaluator, key: str, near: Mask) -> list[Value]:
    """The slots' largest and smallest numbers for an attribute, or else its commonest values."""
    if is_private(key):
        return []
    lines = Counter(filter(None, evaluator.slots.pick(evaluator.slots.column(key), near)))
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


def _respellings(evaluator: ClauseEvaluator, job: AdView, clause: Conjunct, near: Mask) -> Iterator[JobEdit]:
    """Changes for a name that no slot has: a similar name, or a string that lacks its quotes."""
    slot = evaluator.slots.first(near)
    for reference in islice(references(clause.node), _MAX_CANDIDATES):
        key = reference.name.lower()
        if names_slot(reference, "job", job) and key not in BUILT_IN_NAMES and not evaluator.slots.has(key):
            for close in evaluator.slots.similar[key, near & -near]:
                name = slot.spelling(close)
                new = _replaced(clause.node, reference, Reference(name, reference.scope))
                yield replace_clause(job, clause, new, f"write `{name}` for `{reference.name}`")
            if not reference.prefix and "==" in clause.text:
                new = _replaced(clause.node, reference, Literal(reference.name))
                yield replace_clause(job, clause, new, f'write `"{reference.name}"` for `{reference.name}`')


def _replaced(node: Node, old: Reference, new: Node) -> Node:
    return rewrite(node, lambda part: new if type(part) is Reference and part == old else part)


def _rewordings(job: AdView, clause: Conjunct, offered: list[Value]) -> Iterator[JobEdit]:
    """Changes to the clause itself: another bound, or its removal."""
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
                yield edit._replace(edits={**edit.edits, key: None})


def _appended_without(job: AdView, clause: Node) -> Node:
    """The tests that submit leaves out because this clause mentions their attributes."""
    names = {reference.name.lower() for reference in references(clause)}
    tests = [
        f"TARGET.{name} >= Request{name}"
        for name in sorted(names)
        if (number_attribute(job, f"Request{name}") or 0) > 0
    ]
    if "arch" in names:
        tests.append(f'TARGET.Arch == "{this_host().arch}"')
    if names & OPSYS_NAMES:
        tests.append(f'TARGET.OpSys == "{this_host().opsys}"')
    return parse(" && ".join(tests) or "true")


def guard_child_tests(ad: AdView, clauses: Iterable[Conjunct]) -> Plan:
    """Propose exempting dynamic slots from these clauses, by prefixing each with `DynamicSlot =?= true ||`.

    This is for clauses that test lists such as ChildRemoteUser, which only a partitionable slot has.
    """
    changes, edits = [], Edits()
    for clause in clauses:
        scope, place = ("TARGET", "") if clause.side == "job" else ("MY", f"in the slots' {clause.within}, ")
        text = f"({scope}.DynamicSlot =?= true || ({clause.text}))"
        advice = f"{place}change `{clause.text}` to `{text}`"
        edits |= replace_clause(overlay(ad, edits), clause, parse(text, old=True), advice).edits
        changes.append(advice)
    return Plan(tuple(changes), edits)


def resizings(job: AdView, slot: AdView, refusal: Clause) -> Iterator[Plan]:
    """Propose other CPU, memory or disk requests for a job that the dynamic slot made for it would refuse.

    `slot` is the partitionable slot, and `refusal` the evaluated Requirements that failed.
    """
    for culprit in refusal.culprits():
        names = {reference.name.lower() for reference in references(culprit.node)}
        amounts = [*_literals(culprit.node), *(reading.value for reading in culprit.readings)]
        for resource in STANDARD_RESOURCES:
            if not names.isdisjoint(f"{prefix}{resource.lower()}" for prefix in ("", "request", "totalslot")):
                request = f"Request{resource}"
                for new in _nearest(number_attribute(job, request, target=slot) or 0, amounts)[
                    :_MAX_CANDIDATES
                ]:
                    if (as_number(new) or 0) > 0:
                        edit = set_attribute(request, new)
                        yield Plan((edit.advice,), edit.edits)
