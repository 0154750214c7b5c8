"""Grouping slots and sharing results between jobs changes no answer."""

import random
from collections import Counter
from itertools import combinations

from shunter.classad.compiler import compile_expression
from shunter.classad.context import DEFAULT
from shunter.classad.evaluation import evaluate_or_error
from shunter.classad.parser import parse
from shunter.classad.values import is_true
from shunter.match.ads import is_partitionable, match_each_other, string
from shunter.match.analysis import Matcher
from shunter.match.claiming import claim, rounded
from shunter.match.drained import Drained
from tests.match.pools import judge, pool_of, random_commands, random_slot, retyped, submitted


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
        free = [slot for slot in slots if string(slot, "State") in ("Unclaimed", "Owner")]
        assert (report.verdict == "starts") == any(runs(job, slot) for slot in free), commands
        if report.verdict == "never":
            assert not any(runs(job, Drained(slot).as_ad()) for slot in slots), commands
        for row in (row for row in report.clauses if row.side == "job"):
            clause = compile_expression(parse(row.text, old=True))
            assert row.true == sum(
                is_true(evaluate_or_error(clause, job, slot, DEFAULT)) for slot in slots
            ), row
        verdicts[report.verdict] += 1
    assert all(verdicts[verdict] >= 3 for verdict in ("starts", "busy", "claim-refused", "never")), verdicts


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
                        is_true(evaluate_or_error(whole, job, Drained(slot).as_ad(), DEFAULT))
                        for slot in slots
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
