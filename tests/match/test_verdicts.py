import pytest

from shunter.match.matcher import Matcher
from tests.match.pools import judge, make_ad, partitionable, pool_of, retyped, static, submitted, with_gpus

FULL = partitionable(cpus=2, users=["bob", "bob"])
BIG_ONLY = "TARGET.Big =!= true || MY.Cpus >= 4"
GROWING = "request_memory = ifThenElse(TARGET.PartitionableSlot =?= true, 100, 5000)"
OLD = '"$CondorVersion: 8.8.6 Nov 19 2019 $"'
POLICY = {
    f"Consumption{name}": f"quantize(TARGET.Request{name}, {{{step}}})"
    for name, step in {"Cpus": 2, "Memory": 128, "Disk": 1024}.items()
} | {"ConsumptionGPUs": "TARGET.RequestGPUs ?: 0"}
DRAINING = {"Requirements": "false", "Draining": "true", "State": '"Drained"'}
NEW_GPU = "request_gpus = 1\nrequire_gpus = Capability >= 8"

# The job, the slot, the verdict, and whether they match now.
CASES = {
    "free": ("", static(), "starts", 1),
    "claimed": ("", static(State='"Claimed"'), "busy", 1),
    "hibernating": ("", static(Offline="true"), "busy", 1),
    "outranks": ("", static(State='"Claimed"', Rank='Owner == "alice"', CurrentRank=0.0), "depends", 1),
    "too small": ("request_cpus = 2", static(), "never", 0),
    "static with a machine total": ("request_cpus = 2", static(TotalCpus=8), "never", 0),
    "full": ("", FULL, "busy", 0),
    "full and too small": ("request_cpus = 3", FULL, "never", 0),
    "owner at the keyboard": (
        "",
        static(State='"Owner"', Start="KeyboardIdle > 900", KeyboardIdle=3),
        "busy",
        0,
    ),
    "owner who allows it": ("", static(State='"Owner"', Start='Owner == "alice"'), "starts", 1),
    "closed": ("", static(State='"Owner"', Start="false"), "never", 0),
    "loaded": ("", partitionable(Start="TotalLoadAvg < 8", TotalLoadAvg=9.5), "busy", 0),
    "draining": ("", partitionable(**DRAINING), "busy", 0),
    "draining with a START": ("", partitionable(Start="false", Draining="true"), "busy", 0),
    "draining and too small": ("request_cpus = 9", partitionable(**DRAINING), "never", 0),
    "refuses all": ("", partitionable(Requirements="false"), "never", 0),
    "no requirements": ("", static(Requirements=None), "never", 0),
    "circular": ("", static(Start="Start"), "never", 0),
    "nights only": ("", static(Start="ClockMin > 1080", ClockMin=600), "depends", 0),
    "nights only and too small": (
        "request_cpus = 2",
        static(Start="ClockMin > 1080", ClockMin=6),
        "never",
        0,
    ),
    "not yet": ("requirements = time() > 4000000000", static(), "depends", 0),
    "retired": ("", static(Start="CurrentTime < 1400000000"), "never", 0),
    "chance": ("requirements = random(1) == 0", static(), "depends", 1),
    "claim": ("+Big = true", partitionable(Start=BIG_ONLY), "claim-refused", 1),
    "claim once drained": (
        "+Big = true",
        partitionable(users=["bob"] * 8, Start=BIG_ONLY),
        "claim-refused",
        0,
    ),
    "activation": (GROWING, partitionable(), "claim-refused", 1),
    "rounded up": ("request_memory = 100", partitionable(Start="Memory >= 128"), "starts", 1),
    "rounding dropped": ("request_memory = 16050", partitionable(memory=16100), "starts", 1),
    "parent only": ("requirements = TARGET.PartitionableSlot", partitionable(), "starts", 1),
    "parent only, old": (
        "requirements = PartitionableSlot",
        partitionable(CondorVersion=OLD),
        "claim-refused",
        1,
    ),
    "no memory request": ("request_memory = undefined", partitionable(), "never", 0),
    "written by hand": ("request_memory = undefined", partitionable(Requirements="true"), "starts", 1),
    "memory request is no number": (
        "request_memory = Size\nMY.Requirements = true",
        partitionable(Requirements="true"),
        "claim-refused",
        1,
    ),
    "cron": ("cron_minute = 5", static(HasJobDeferral="true"), "depends", 1),
    "cron and too small": ("cron_minute = 5\nrequest_cpus = 2", static(HasJobDeferral="true"), "never", 0),
    "part of a consumption policy": ("", partitionable(ConsumptionCpus="TARGET.RequestCpus"), "depends", 1),
    "gpu": (NEW_GPU, with_gpus("a", [7.0, 8.0]), "starts", 1),
    "gpu in use": (NEW_GPU, with_gpus("a", [8.0, 7.0], taken=1), "busy", 0),
    "gpu too old": (NEW_GPU, with_gpus("a", [7.0]), "never", 0),
    "gpu not tested": (f"{NEW_GPU}\nMY.Requirements = true", with_gpus("a", [7.0]), "claim-refused", 1),
    "gpu offline": ("request_gpus = 2", with_gpus("a", [7.0, 7.0], 1, OfflineGPUs='"GPU-a0"'), "never", 0),
    "licence in use": (
        "request_licences = 2",
        partitionable(MachineResources='"Cpus Memory Disk Swap Licences"', Licences=1, TotalSlotLicences=2),
        "busy",
        0,
    ),
    "concurrency limit": ("concurrency_limits = io", static(), "depends", 1),
    "concurrency limit and too small": ("concurrency_limits = io\nrequest_cpus = 2", static(), "never", 0),
    "consumption policy": ("", partitionable(**POLICY), "depends", 1),
    "consumes too much": ("", partitionable(cpus=1, **POLICY), "claim-refused", 1),
    "full but willing": ("", partitionable(cpus=1, users=["bob"], Requirements="true"), "busy", 1),
    "parallel": ("universe = parallel\nmachine_count = 2", static(), "never", 1),
    "dedicated": ("universe = parallel\nmachine_count = 2", static(DedicatedScheduler='"x"'), "depends", 1),
    "grid": ("universe = grid\ngrid_resource = batch slurm", static(Start="false"), "depends", 0),
    "dynamic only": ("", static(DynamicSlot="true"), "never", 0),
}


@pytest.mark.parametrize("case", CASES)
def test_verdict(case):
    commands, slot, verdict, matching = CASES[case]
    before = slot.copy()
    report = judge(commands, slot)
    assert (report.verdict, report.matching) == (verdict, matching), report.reasons
    assert report.reasons
    assert slot == before


def test_one_slot_that_takes_the_job_is_enough():
    report = judge("+Big = true", partitionable("a", Start=BIG_ONLY), partitionable("b"))
    assert (report.verdict, report.matching) == ("starts", 2)
    assert "it matches 1 of 2 slots, but the dynamic slot refuses the claim" in report.reasons


def test_false_is_told_from_undefined_and_error():
    slots = [static(Release=release) for release in (9, 8, 8, None, None, None, '"nine"')]
    row = judge("requirements = Release >= 9", *slots).clauses[0]
    assert (row.text, row.true, row.false, row.undefined, row.error) == ("Release >= 9", 1, 2, 3, 1)


def test_appended_clauses_are_marked_and_start_is_opened():
    report = judge("requirements = TARGET.Cpus >= RequestCpus", static(Start="Cpus > 0 && Memory > 9"))
    rows = {row.text: row for row in report.clauses}
    assert not rows["TARGET.Cpus >= RequestCpus"].appended
    assert rows["TARGET.Memory >= RequestMemory"].appended
    assert (rows["Memory > 9"].side, rows["Memory > 9"].within) == ("slot", "START")


def test_the_parts_of_an_appended_clause_are_marked():
    report = judge("transfer_input_files = osdf://a/b\nshould_transfer_files = YES", static())
    assert all(row.appended for row in report.clauses if row.side == "job")


def test_the_reason_shows_what_the_gpus_have():
    slots = with_gpus("a", [7.0, 8.0]), with_gpus("b", [7.5]), partitionable()
    report = judge("request_gpus = 3\ngpus_minimum_capability = 9", *slots)
    assert len(report.conflicts) == 1
    assert "the GPUs have Capability 7.0, 7.5, 8.0" in report.reasons[1]
    assert report.reasons[1].endswith("a slot has at most 2 available")


def test_a_slot_that_does_not_describe_its_gpus():
    report = judge(f"{NEW_GPU}\nrequest_gpus = 9", partitionable(GPUs=4, TotalSlotGPUs=4))
    assert "no slot has AvailableGPUs" in report.reasons[1]
    assert [suggestion.changes for suggestion in report.suggestions] == [
        ("remove `request_gpus`",),
        ("set `request_gpus = 4`", "remove `require_gpus`"),
    ]
    report = judge("request_gpus = 9\ngpus_minimum_memory = 1", partitionable(GPUs=4, TotalSlotGPUs=4))
    assert [suggestion.changes for suggestion in report.suggestions] == [("remove `request_gpus`",)]


def test_clauses_past_the_limit_count_as_one():
    demand = f"requirements = {' && '.join(f'Number != {number}' for number in range(300))}"
    report = judge(demand, *(static(Number=number) for number in (5, 150, 299, 300)))
    own = [row for row in report.clauses if row.side == "job" and not row.appended]
    assert (report.matching, len(own), own[5].false, own[-1].false) == (1, 101, 1, 2)


def test_the_reason_shows_the_values_that_matter():
    report = judge("request_memory = 32000", partitionable(users=["bob"]), static())
    assert report.conflicts == (("TARGET.Memory >= RequestMemory",),)
    assert report.reasons[1].endswith("largest Memory is 16000; RequestMemory is 32000")


def test_the_conflict_is_the_smallest():
    slots = [static(A="true", B="true"), static(B="true", C="true"), static(A="true", C="true", D="true")]
    assert judge("requirements = A && B && C", *slots).conflicts == (("A", "B", "C"),)
    assert judge("requirements = A && B && C && D", *slots).conflicts == (("B", "D"),)


def test_a_conflict_can_span_both_sides():
    slots = static(Fast="true", Start='Owner == "bob"'), static()
    assert judge("requirements = Fast", *slots).conflicts == (("Fast", 'Owner == "bob"'),)


def test_a_conflict_of_many_clauses_is_found():
    slots = [static(Number=number) for number in range(40)]
    report = judge(f"requirements = {' && '.join(f'Number != {number}' for number in range(45))}", *slots)
    assert sorted(report.conflicts[0]) == sorted(f"Number != {number}" for number in range(40))


SUGGESTIONS = [
    ("request_memory = 32000", [partitionable()], ["set `request_memory = 16000`"]),
    ("request_cpus = 8", [partitionable(users=["bob"] * 3)], ["set `request_cpus = 5`"]),
    ("request_cpus = 8", [static(Cpus=4), static(Cpus=6, Arch='"ppc64le"')], ["set `request_cpus = 4`"]),
    (
        "request_cpus = 9\nrequest_memory = 20G",
        [partitionable()],
        ["set `request_memory = 16000`", "set `request_cpus = 8`"],
    ),
    ("request_gpus = 1", [partitionable()], ["remove `request_gpus`"]),
    ("requirements = HasFileTranfser", [static()], ["write `HasFileTransfer` for `HasFileTranfser`"]),
    ("requirements = Release > 9", [static(Release=8)], ["change `Release > 9` to `Release >= 8`"]),
    ("requirements = Nonsense", [static()], ["remove `Nonsense`"]),
    ("", [static(Arch='"aarch64"')], ['add `TARGET.Arch == "aarch64"` to `requirements`']),
    ("", [static(Start="TARGET.WantGpuNode")], ["set `+WantGpuNode = true`"]),
    ("", [static(Start='TARGET.Project == "lhc"')], ['set `+Project = "lhc"`']),
    ("should_transfer_files = NO", [static(FileSystemDomain='"x"')], ["set `should_transfer_files = YES`"]),
    ("+Big = true", [partitionable(Start=BIG_ONLY)], ["set `request_cpus = 4`"]),
    ("", [static(Start="WantGpuNode")], ["set `+WantGpuNode = true`"]),
    ("", [static(Start='AcctGroup == "g"')], ["set `accounting_group = g`"]),
    ("", [static(Start='AccountingGroup == "g.bob"')], ['set `+AccountingGroup = "g.bob"`']),
    ("requirements = Distro == Alma", [static(Distro='"Alma"')], ['write `"Alma"` for `Alma`']),
    ('+RequestedChroot = "x"', [static()], ["remove `+RequestedChroot`"]),
    (NEW_GPU, [with_gpus("a", [7.0])], ["remove `require_gpus`"]),
    (f"{NEW_GPU}\nrequest_gpus = 4", [with_gpus("a", [8.0, 8.0])], ["set `request_gpus = 2`"]),
    (
        "request_gpus = 1\ngpus_minimum_capability = 9",
        [with_gpus("a", [7.0, 8.0])],
        ["set `gpus_minimum_capability = 8.0`"],
    ),
]


@pytest.mark.parametrize(("commands", "slots", "changes"), SUGGESTIONS)
def test_suggestion(commands, slots, changes):
    first = judge(commands, *slots).suggestions[0]
    assert (list(first.changes), first.verdict) == (changes, "starts")
    assert judge(retyped(commands, changes), *slots).verdict == "starts"


@pytest.mark.parametrize(
    ("commands", "slot"),
    [
        ("transfer_input_files = osdf://a/b", static()),
        ("transfer_input_files = osdf://a/b\nshould_transfer_files = YES", static()),
        ('requirements = Arch == "a" || Arch == "b"', static(Arch='"c"')),
        ('requirements = regexp("Alma", OpSysAndVer)', static(OpSys='"WINDOWS"', OpSysAndVer='"WIN10"')),
    ],
)
def test_nothing_is_suggested_that_submit_would_undo(commands, slot):
    assert judge(commands, slot).suggestions == ()


@pytest.mark.parametrize("start", ['Owner == "bob"', "false", 'x509UserProxyVOName == "cms"'])
def test_nothing_is_suggested_that_a_job_cannot_change(start):
    assert judge("request_cpus = 2", static(Start=start)).suggestions == ()


def test_a_guess_that_fails_at_the_claim_is_not_suggested():
    assert judge("request_cpus = 9", partitionable(Start="PartitionableSlot")).suggestions == ()


def test_a_claim_id_is_never_shown():
    report = judge('requirements = ClaimId == "x" || size(TARGET.ClaimId) == 1', static(ClaimId='"secret"'))
    assert report.verdict == "never"
    assert "secret" not in repr(report)


def test_a_job_without_requirements_matches_nothing():
    report = Matcher(pool_of(static(Requirements="true"))).report(make_ad(ClusterId=1))
    assert (report.verdict, report.matching) == ("never", 0)


def test_jobs_that_differ_in_nothing_that_is_read_share_a_report():
    matcher = Matcher(pool_of(partitionable(Start="TARGET.Colour =!= 3")))
    first, second, third = (matcher.report(submitted(line)) for line in ("+X = 1", "+X = 2", "+Colour = 3"))
    assert first is second
    assert (first.verdict, third.verdict) == ("starts", "never")


def test_old_ads_are_pointed_out_when_the_time_matters():
    slot = static(Start="CurrentTime < ToRetire", ToRetire=1_000_060, MyCurrentTime=1_000_000)
    report = Matcher(pool_of(slot), clock=lambda: 1_007_200).report(submitted())
    assert report.reasons[-1] == "the time is taken as now, but the slots' ads are 2 hours old"


@pytest.mark.parametrize(("version", "verdict"), [("23.9.6", "claim-refused"), ("24.0.2", "starts")])
def test_some_startds_do_not_pass_the_idle_time_to_a_dynamic_slot(version, verdict):
    slot = partitionable(Start="KeyboardIdle > 900", KeyboardIdle=999, CondorVersion=f'"{version}"')
    assert judge("", slot).verdict == verdict
