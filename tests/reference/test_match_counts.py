"""`matching` equals the number of slots for which the `htcondor` wheel's symmetricMatch holds."""

import json
import random

import classad2

# Importing it switches the library to the scoping and functions that HTCondor's daemons use.
import htcondor2  # noqa: F401

from shunter.match.pool import read_pool
from tests.match.pools import random_commands, random_slot, save, static, submitted
from tests.reference.tools import CORPUS, SHARED


def native(ad):
    return classad2.parseOne(str(ad), classad2.ParserType.Old)


def compare(shunter, tmp_path, jobs, path):
    """The count for each job."""
    result = shunter("match", save(tmp_path / "jobs.ads", *jobs), "--slots", path, "--format", "json")
    slots = list(map(native, read_pool([str(path)]).slots))
    expected = [sum(map(native(job).symmetricMatch, slots)) for job in jobs]
    assert [answer["matching"] for answer in json.loads(result.out)] == expected
    return expected


def test_generated_pools(shunter, tmp_path):
    counts = []
    for seed in range(20):
        rng = random.Random(seed)
        slots = [random_slot(rng, number) for number in range(150)]
        path = save(tmp_path / "slots.ads", *slots, static(DynamicSlot="true"))
        counts += compare(shunter, tmp_path, [submitted(random_commands(rng)) for _ in range(30)], path)
    assert len(counts) == 600
    assert sum(count > 0 for count in counts) > 200
    assert len(set(counts)) > 30


def test_real_slots(shunter, tmp_path):
    rng = random.Random(0)
    jobs = [submitted(random_commands(rng)) for _ in range(40)]
    jobs += [submitted(f"request_cpus = {cpus}\nrequest_disk = 1000") for cpus in (1, 2, 4, 8, 16)]
    paths = [
        *(CORPUS / "slots").iterdir(),
        *(SHARED / "pool").glob("cannot-claim/*.ads"),
        *SHARED.glob("pool/slots/*"),
    ]
    counts = [count for path in paths for count in compare(shunter, tmp_path, jobs, path)]
    assert len(paths) == 17
    assert sum(count > 0 for count in counts) > 40
