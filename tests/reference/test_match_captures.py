"""`match` predicts what a real pool did, and reads real slots."""

import json
import re

import pytest

from shunter.classad.formats.files import read_ads
from shunter.match.ads import is_partitionable
from shunter.match.drained import drained_view
from shunter.match.pool import read_pool
from tests.match.pools import save
from tests.reference.tools import CORPUS, SHARED

POOL = SHARED / "pool"
LIMITS = POOL / "per-machine-limit"
UNIVERSE = POOL / "scheduler-universe"
# The pool that each variant ran on; it is emptied first, unless other jobs were running.
VARIANTS = {
    "": "pool-two-users.ads",
    "-consumption-policy": "pool-consumption-policy.ads",
    "-two-pslots": "pool-two-pslots-on-node1.ads",
}
# These are tested on their own captures below.
SPECIAL = ("02", "08-count-2-with-other-user", "16", "17", "18")


def match(shunter, jobs, *arguments):
    result = shunter("match", jobs, *arguments, "--format", "json")
    assert result.status in (0, 1), result.err
    return json.loads(result.out)


def observations():
    """For each run, the jobs of alice on each machine, at each time."""
    for name, body in re.findall(r"(?ms)^== (\S+)\n(.*?)(?=^==|\Z)", (LIMITS / "results.txt").read_text()):
        rows = re.findall(r"(?m)^t=.*", body)
        yield (
            name,
            [{host: int(count) for count, host in re.findall(r"(\d+) alice (\S+)", row)} for row in rows],
        )


OBSERVED = dict(observations())


def emptied(tmp_path, capture):
    slots = [drained_view(ad) for ad in read_pool([str(POOL / "slots" / capture)]).slots]
    return save(tmp_path / "slots.ads", *slots)


def landings(answer):
    return {each["machine"]: each["copies"] for each in (answer["copies"] or {"landings": ()})["landings"]}


def test_every_run_is_read():
    assert len(OBSERVED) == 29


@pytest.mark.parametrize("run", [name for name in OBSERVED if not name.startswith(SPECIAL)])
def test_jobs_per_machine(shunter, tmp_path, run):
    (submit,) = LIMITS.glob(f"{run[:2]}-*.sub")
    slots = emptied(tmp_path, VARIANTS[run.removeprefix(submit.stem)])
    answers = match(shunter, submit, "--slots", slots, "--user", "alice@example.org")
    answer = answers[-1]
    queued = int(re.findall(r"queue (\d+)", submit.read_text())[-1])
    predicted, observed = landings(answer), [row for row in OBSERVED[run] if row]
    is_limited = "concurrency" in run or "consumption" in run
    assert answer["verdict"] == ("never" if not observed else "depends" if is_limited else "starts")
    if not observed:
        assert predicted == {}
    elif run.startswith("09"):
        # It ran on the dynamic slots that the plain jobs left.
        assert answer["copies"]["leaks"]
        assert all(observed[-1][machine] > copies for machine, copies in predicted.items())
    elif sum(predicted.values()) > queued:
        # The jobs ran out before the room did. Under a consumption policy, one was still on its way.
        assert all(count <= predicted[machine] for machine, count in observed[-1].items())
        assert sum(observed[-1].values()) >= queued - run.startswith("08-count-2-consumption")
    elif run.endswith("no-leftovers-consumption-policy"):
        # The run ended when only the first machine had filled.
        assert observed[-1].items() <= predicted.items()
    else:
        assert observed[-1] == predicted
    if "ChildRemoteUser" in submit.read_text() and observed:
        assert answer["copies"]["leaks"] == ("TARGET.DynamicSlot ||" in submit.read_text())


def test_the_unbalanced_expression_is_refused_with_its_line(shunter):
    path = LIMITS / "02-mail-member-verbatim.sub"
    result = shunter("match", path, "--slots", POOL / "slots/pslot-empty.ad")
    assert result.status == 2
    assert re.search(rf"{path.name}:\d+", result.err)


def test_another_users_jobs_do_not_count(shunter):
    arguments = LIMITS / "08-count-2.sub", "--slots", POOL / "slots/pool-two-users.ads", "--user"
    assert match(shunter, *arguments, "alice@example.org")[0]["verdict"] == "busy"
    assert set(landings(match(shunter, *arguments, "carol@example.org")[0]).values()) == {2}


@pytest.mark.parametrize(
    ("job", "slots", "verdict"),
    [
        ("job-naive-idle.ad", "pslot-one-child.ad", "busy"),
        ("job-guarded-idle.ad", "pslot-one-child.ad", "busy"),
        ("job-count-2-idle.ad", "pool-two-users.ads", "busy"),
        ("job-count-2-idle.ad", "pslot-one-child.ad", "starts"),
        ("job-mail-stringlist-idle.ad", "pslot-empty.ad", "never"),
    ],
)
def test_queued_jobs(shunter, job, slots, verdict):
    assert match(shunter, LIMITS / job, "--slots", POOL / "slots" / slots)[0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("case", "submit", "matching", "reason"),
    [
        ("request-grows-on-dslot", "16", 2, "refuses the activation"),
        ("start-false-on-dslot", "17", 3, "refuses the claim"),
    ],
)
def test_matches_but_cannot_claim(shunter, case, submit, matching, reason):
    for job in (POOL / f"cannot-claim/{case}-job.ad", LIMITS / f"{submit}-{case}.sub"):
        (answer,) = match(shunter, job, "--slots", POOL / f"cannot-claim/{case}-slots.ads")
        assert (answer["verdict"], answer["matching"]) == ("claim-refused", matching)
        assert reason in answer["reasons"][0]


def test_rounding_is_dropped_where_it_does_not_fit(shunter, tmp_path):
    job, slots = LIMITS / "18-quantise-fallback.sub", "../cannot-claim/quantise-fallback-slots.ads"
    (answer,) = match(shunter, job, "--slots", emptied(tmp_path, slots))
    assert landings(answer) == OBSERVED["18-quantise-fallback"][-1]
    (answer,) = match(
        shunter, POOL / "cannot-claim/quantise-fallback-job.ad", "--slots", POOL / "slots" / slots
    )
    assert answer["verdict"] == "busy"


@pytest.mark.parametrize("schedd", ["schedd-in-collector.ad", "schedd-used-for-matching.ad"])
def test_scheduler_universe(shunter, schedd):
    jobs = [*UNIVERSE.glob("idle-*.sub"), *UNIVERSE.glob("runs-*.sub"), *UNIVERSE.glob("job-*.ad")]
    assert len(jobs) == 11
    for job in jobs:
        (answer,) = match(shunter, job, "--slots", UNIVERSE / schedd)
        assert answer["verdict"] == ("never" if "idle" in job.name else "starts"), job.name


def test_the_private_ad_is_part_of_the_real_one(shunter):
    real = next(read_ads(str(UNIVERSE / "schedd-used-for-matching.ad"))).ad
    (answer,) = match(shunter, UNIVERSE / "idle-cpus2.sub", "--slots", UNIVERSE / "schedd-in-collector.ad")
    differing = {name for name, text in answer["schedds"][0]["ad"].items() if real.text(name) != text}
    assert all(name in real for name in differing)
    assert {name for name in differing if not name.startswith("Total")} == {"Disk", "Memory"}


def test_draining_a_slot_gives_the_empty_one():
    busy, empty = (
        read_pool([str(POOL / f"slots/pslot-{name}.ad")]).slots[0] for name in ("one-child", "empty")
    )
    drained = drained_view(busy)
    assert is_partitionable(drained)
    for name in ("Cpus", "Memory", "Disk", "NumDynamicSlots", "ChildRemoteUser", "ChildCpus", "Requirements"):
        assert drained.text(name) == empty.text(name)


# The verdicts for a small job, one of 8 CPUs, one of 1,000 CPUs and one with a GPU, labelled by a model.
CORPUS_VERDICTS = {
    "cms-glideins.xml": "never never never never",
    "cms-scheduler-ads.xml": "never never never never",
    "htcondor-pslot-8core.ads": "starts busy never never",
    "htcondor-static-8.9.ads": "starts never never never",
    "juelich-gpu-node.ads": "starts busy never starts",
    "juelich-multi-pslot.ads": "busy never never never",
    "juelich-pslot-dslots.ads": "busy busy never never",
    "juelich-static.ads": "busy never never never",
}


@pytest.mark.parametrize("path", sorted((CORPUS / "slots").iterdir()), ids=lambda path: path.name)
def test_public_slots(shunter, tmp_path, path):
    (job := tmp_path / "job.sub").write_text(
        "executable = job.sh\nrequest_disk = 1000\nrequirements = Arch =!= 0 && OpSys =!= 0\n"
        "queue request_cpus, request_gpus from (\n1 0\n8 0\n1000 0\n1 1\n)\n"
    )
    verdicts = [answer["verdict"] for answer in match(shunter, job, "--slots", path)]
    assert verdicts == CORPUS_VERDICTS[path.name].split()
    assert shunter("match", job, "--slots", path).status == 1
