"""What jobs or slots share gives the answer that each would get by itself."""

import random

import pytest

from shunter.classad.ad import Ad
from shunter.match.analysis import Matcher
from shunter.match.memo import Memo
from tests.match.pools import pool_of, random_commands, random_slot, submitted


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
