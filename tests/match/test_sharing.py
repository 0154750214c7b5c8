"""What jobs or slots share gives the answer that each would get by itself."""

import random
import tracemalloc

import pytest

from shunter.classad.formats.lines import parse_line
from shunter.match.matcher import Matcher
from tests.conftest import without_fast_paths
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


@pytest.mark.parametrize("size", [1, 2, 6])
def test_computed_requests_fare_as_they_do_without_sharing(size):
    formulas = (
        *("{0}", "Need", "Need + 0", "Other", "MY.Missing ?: Need", "Need * 1.0"),
        *("RequestCpus * {0}", "Need - TARGET.Cpus", "ifThenElse(Cpus > 2, Need, 1)"),
    )
    rng = random.Random(size)
    slots = [random_slot(rng, number) for number in range(size)]
    jobs = []
    for commands in ["", "", random_commands(rng), random_commands(rng)]:
        for _ in range(40):
            name = rng.choice(("Memory", "Disk"))
            amount = int(rng.choice(slots).text(name)) + rng.choice((-700, -1, 0, 1, 2, 10**9, 10**10))
            request = f"request_{name} = {rng.choice(formulas).format(amount)}"
            jobs.append(submitted(f"{commands}\n+Need = {amount}\n+Other = Need\n{request}"))
    quick = list(map(Matcher(pool_of(*slots)).report, jobs))
    assert len({report.verdict for report in quick}) > 1
    with without_fast_paths():
        assert list(map(Matcher(pool_of(*slots)).report, jobs)) == quick


def test_large_attributes_behind_computed_requests_are_not_kept():
    matcher, job = Matcher(pool_of(random_slot(random.Random(1), 0))), submitted("")
    tracemalloc.start()
    try:
        for number in range(300):
            job.set("Blob", "x" * (200_000 + number))
            job.set_line(*parse_line(f"RequestDisk = size(Blob) + {number}"))
            matcher.report(job)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 35 << 20
