"""What jobs or slots share gives the answer that each would get by itself."""

import random

import pytest

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.scope import as_expression, line_code
from shunter.match import conjuncts
from shunter.match.analysis import Matcher
from shunter.match.memo import Memo
from shunter.match.variants import compile_lines
from tests.match.pools import make_ad, pool_of, random_commands, random_slot, submitted


@pytest.mark.parametrize("size", [1, 2, 6])
def test_a_job_is_not_affected_by_those_before_it(size):
    rng = random.Random(size)
    slots = [random_slot(rng, number) for number in range(size)]
    offered = [int(slot.text("Memory")) for slot in slots]
    shared = Matcher(pool_of(*slots))
    for commands in [random_commands(rng) for _ in range(6)]:
        for _ in range(8):
            memory = rng.choice(offered) + rng.choice((-700, -1, 0, 1, 2, 50_000))
            job = submitted(f"{commands}\nrequest_memory = {memory}\nrequest_disk = {rng.randrange(10**8)}")
            assert shared.report(job) == Matcher(pool_of(*slots)).report(job)


@pytest.mark.parametrize(
    ("start", "is_shared"),
    [
        ('TARGET.Owner != "user{0}" && TARGET.RequestCpus <= 1 + {0}', True),
        ('regexp("^user{0}$", TARGET.Owner) || member(RequestCpus, {{ 1, 2 }})', True),
        ('ifThenElse({0} > 9, strcat("user", {0}), TARGET.Owner)', True),
        ("TARGET.RequestCpus > -{0} + 20", False),
        ("member(TARGET.RequestCpus, {{ 1, {0} }})", False),
        ("[ a = {0} ].a > TARGET.RequestCpus", False),
        ("TARGET.RequestCpus < {0}.5", False),
    ],
)
def test_lines_of_one_shape_keep_their_own_values(start, is_shared):
    slots = [make_ad(Start=start.format(number)) for number in range(1, 40)]
    codes = compile_lines([slot.lines["start"] for slot in slots])
    job = make_ad(Owner='"user7"', RequestCpus=12)
    for slot in slots:
        line = slot.lines["start"]
        own, quick = (evaluate_or_error(as_expression(code[line]), slot, job) for code in (line_code, codes))
        assert own == quick
    assert (codes[line] is not line_code[line]) == is_shared


@pytest.mark.parametrize(
    "text",
    [
        '(a && (b || c)) && (TARGET.Arch == "X86_64") && (TARGET.Disk >= RequestDisk) && Site',
        '(a) && (TARGET.Arch == "X86_64") || b',
        '(a) && (TARGET.Arch == "X86_64") ? b : c',
        '(a) || (b) && (TARGET.Arch == "X86_64")',
        '((a) && (TARGET.Arch == "ARM")) && (TARGET.Arch == "X86_64")',
        '(a == ") && (TARGET.Arch == ") && (TARGET.OpSys == "LINUX")',
        '(TARGET.Arch == "ARM") && (TARGET.Arch == "X86_64")',
    ],
)
def test_a_known_ending_splits_as_the_whole_does(text, monkeypatch):
    attribute = make_ad(Requirements=text).lines["requirements"], "job"
    quick = conjuncts._find_operands(attribute)
    monkeypatch.setattr(conjuncts, "_with_known_ending", lambda line: [])
    assert quick == conjuncts._find_operands(attribute)


def test_a_memo_forgets_when_its_budget_is_spent():
    memo, asked = Memo(budget=100_000), []

    def size(job):
        asked.append(job)
        return len(job.lines["text"])

    first = Ad.of({"Text": "first"})
    assert memo.result(first, size) == memo.result(first, size) and len(asked) == 1
    for number in range(3):
        memo.result(Ad.of({"Text": str(number) * 60_000}), size, number)
    memo.result(first, size)
    assert len(asked) == 5
