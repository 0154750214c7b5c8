"""Grouping slots and sharing results between jobs changes no answer."""

import random
from collections import Counter
from itertools import combinations

import pytest

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import DEFAULT
from shunter.classad.eval.evaluation import evaluate_or_error, number_attribute, string_attribute
from shunter.classad.syntax.parser import parse
from shunter.classad.values import is_true
from shunter.match.ads import is_partitionable, match_each_other
from shunter.match.claiming import claim, rounded
from shunter.match.drained import drained_view
from shunter.match.matcher import Matcher
from tests.conftest import without_fast_paths
from tests.match.pools import (
    CATALOG_LIMITS,
    LIMITS,
    judge,
    pool_of,
    random_commands,
    random_slot,
    retyped,
    submitted,
)

# Later releases' jobs test each slot's version, which these slots may lack.
pytestmark = pytest.mark.usefixtures("lts")


def runs(job, slot):
    if not match_each_other(job, slot, DEFAULT):
        return False
    return not (is_partitionable(slot) and claim(job, rounded(job), slot, DEFAULT).refused)


def cases(seeds):
    for seed in range(seeds):
        rng = random.Random(seed)
        slots = [random_slot(rng, number) for number in range(rng.choice((1, 3, 10, 40, 200)))]
        matcher = Matcher(pool_of(*slots))
        for _ in range(12):
            commands = random_commands(rng)
            job = submitted(commands)
            yield commands, job, slots, matcher.report(job)


def test_answers_equal_those_of_one_slot_at_a_time():
    verdicts = Counter()
    for commands, job, slots, report in cases(20):
        assert report.matching == sum(match_each_other(job, slot, DEFAULT) for slot in slots), commands
        free = [slot for slot in slots if string_attribute(slot, "State") in ("Unclaimed", "Owner")]
        assert (report.verdict == "starts") == any(runs(job, slot) for slot in free), commands
        if report.verdict == "never":
            assert not any(runs(job, drained_view(slot)) for slot in slots), commands
        for row in (row for row in report.clauses if row.side == "job"):
            clause = compile_expression(parse(row.text, old=True))
            assert row.true == sum(
                is_true(evaluate_or_error(clause, job, slot, DEFAULT)) for slot in slots
            ), row
        verdicts[report.verdict] += 1
    assert all(verdicts[verdict] >= 3 for verdict in ("starts", "busy", "claim-refused", "never")), verdicts


def test_counting_copies_by_arithmetic_equals_claiming_them_one_by_one():
    def answers():
        for seed in range(40):
            rng = random.Random(seed)
            slots = [random_slot(rng, number) for number in range(12)]
            for slot in rng.sample(slots, 6):
                slot.set("Start", True)
                slot.set_node("WithinResourceLimits", parse(rng.choice((LIMITS, CATALOG_LIMITS))))
                slot.set("DiskQuantum", rng.choice((1, 4096, 10**6)))
                slot.set("CondorVersion", rng.choice(("24.0.7", "25.7.2")))
            matcher = Matcher(pool_of(*slots), everywhere=True)
            for _ in range(4):
                # Sizes that nearly divide a slot's, so that rounding decides the last copy.
                memory, disk = (
                    max(
                        1,
                        number_attribute(rng.choice(slots), name) // rng.randint(1, 5)
                        - rng.choice((0, 1, 200)),
                    )
                    for name in ("Memory", "Disk")
                )
                sizes = f"request_memory = {memory}\nrequest_disk = {disk}"
                yield matcher.report(submitted(sizes))
                yield matcher.report(submitted(f"{random_commands(rng)}\n{sizes}"))

    quick = list(answers())
    assert sum(bool(report.copies) for report in quick) > 100
    with without_fast_paths():
        assert list(answers()) == quick


def test_no_clause_of_a_conflict_can_be_spared():
    checked = 0
    for _, job, slots, report in cases(20):
        own = {row.text for row in report.clauses if row.side == "job"}
        for conflict in report.conflicts if report.verdict == "never" else ():
            if own.issuperset(conflict):

                def is_met(texts, job=job, slots=slots):
                    whole = compile_expression(
                        parse(" && ".join(["true", *map("({})".format, texts)]), old=True)
                    )
                    return any(
                        is_true(evaluate_or_error(whole, job, drained_view(slot), DEFAULT)) for slot in slots
                    )

                assert not is_met(conflict)
                assert all(map(is_met, combinations(conflict, len(conflict) - 1)))
                checked += 1
    assert checked > 50


def test_a_suggestion_works_when_typed_into_the_submit_file():
    checked = 0
    for commands, _, slots, report in cases(10):
        for suggestion in report.suggestions:
            typed = retyped(commands, suggestion.changes)
            assert judge(typed, *slots).verdict == suggestion.verdict, typed
            checked += 1
    assert checked > 20
