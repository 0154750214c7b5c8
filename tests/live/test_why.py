"""`why` names the true cause and `status` has condor_q's counts, under either router and for any user."""

import json
import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.live.bed.pools import (
    COMPLETED,
    HELD,
    IDLE,
    REMOVED,
    ROUTERS,
    RUNNING,
    BatchPool,
    Ce,
    paused,
    wait_for,
)
from tests.live.private_slurm import PrivateSlurm
from tests.live.sites import PARK, PARKED, SLEEPER, burst, let_router_look, routes, wait_until_linked
from tests.reference.tools import TOOLS

pytestmark = [pytest.mark.shunter_only, pytest.mark.parametrize("router", ROUTERS)]

FAKETIME = TOOLS / "libfaketime/lib/faketime/libfaketime.so.1"
TO_SLURM = 'GridResource = "batch slurm"\ndefault_queue = cpu'
SITE = routes(
    Small=f'REQUIREMENTS Kind == "small"\nMaxJobs = 1\n{PARK}',
    Quiet=f'REQUIREMENTS Kind == "quiet"\nMaxIdleJobs = 1\n{PARK}',
    Broken=f'REQUIREMENTS Kind == "broken"\n{PARK}\nif $(MY.Size)\nSET Big true\nendif',
    Strict=f'REQUIREMENTS Kind == "strict"\n{TO_SLURM}\nSET PeriodicHold RequestMemory > 100',
    Wide=f'REQUIREMENTS MY.Kind == "wide"\n{PARK}',
    Parked=f'REQUIREMENTS Kind == "parked"\n{PARK}',
    Cpu=f'REQUIREMENTS Kind == "cpu"\n{TO_SLURM}',
) + (
    "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.JobUniverse =?= 5 && TARGET.Foreign =!= true\n"
    "SYSTEM_PERIODIC_HOLD = JobUniverse == 99 || \\\n  (RoutedBy is undefined && maxMemory > 90000)\n"
    "SUBMIT_REQUIREMENT_NAMES = Tidy\n"
    "SUBMIT_REQUIREMENT_Tidy = RoutedBy is undefined || Untidy =!= true\n"
    'SUBMIT_REQUIREMENT_Tidy_REASON = "no untidy copies"\n'
)


def line_of(text):
    return f"50-site.conf:{SITE[: SITE.index(text)].count(chr(10)) + 1}"


def ask(ce, *arguments, user="bob"):
    result = ce.run("shunter", *arguments, user=user, check=False)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def report(ce, *arguments, **options):
    result = ask(ce, *arguments, "--format", "json", **options)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def check_why(ce, job_id, cause, *phrases, flags=()):
    """The job reaches this cause. The first phrase is in the headline, and the others are in the report."""
    try:
        wait_for(
            lambda: report(ce, "why", job_id, *flags)["cause"] == cause, f"{cause} for {job_id}", pause=2
        )
    finally:
        result = ask(ce, "why", job_id, *flags)
        print(result.stdout, result.stderr)
    assert result.returncode == (cause not in ("running", "succeeded"))
    assert phrases[0] in result.stdout.partition("\n")[0]
    assert [phrase for phrase in phrases if phrase not in result.stdout] == []


def slurm_id(ce, job_id):
    found = wait_for(lambda: re.search(r"/(\d+)$", ce.routed(job_id)["GridJobId"] or ""), "an id in Slurm")
    return found[1]


def test_jobs_that_are_not_routed(start_ce, router):
    ce = start_ce(SITE, router=router)

    def submit(kind, lines="", count=1):
        return ce.submit(f'{SLEEPER}+Kind = "{kind}"\n{lines}\nqueue {count}\n')

    wait_until_linked(ce, submit("small") + submit("quiet") + submit("parked", count=3))
    line, (quiet,) = submit("small", count=3), submit("quiet")
    (odd,), (foreign,) = submit("odd\x1b[2J\x07"), submit("cpu", "+Foreign = true")
    (broken,), (untidy,), (wide,) = (
        submit("broken", '+Size = "large"'),
        submit("parked", "+Untidy = true"),
        submit("wide"),
    )
    (large,), (on_hold,) = submit("odd", "+maxMemory = 99000"), submit("parked", "hold = true")

    check_why(ce, odd, "no_route", "no route matches", '`Kind == "cpu"` is false: Kind is "odd\\x1b[2J')
    check_why(ce, foreign, "ineligible", "`TARGET.Foreign =!= true` is false", line_of("JOB_ROUTER_SOURCE"))
    place = (
        "number 2 of 3 in line" if router == "shunter" else "one of 3 jobs waiting there, in no fixed order"
    )
    check_why(
        ce, line[1], "route_full", f"Small is at MaxJobs; it is {place}", "1 job (MaxJobs 1)", "Wait for"
    )
    check_why(ce, quiet, "route_full", "route Quiet is at MaxIdleJobs; it is the only job waiting there")
    check_why(ce, broken, "transform_failed", line_of("if $(MY.Size)"))
    check_why(ce, untidy, "refused", "no untidy copies")
    check_why(ce, on_hold, "held_by_user", "its submitter put it on hold", f"condor_ce_release {on_hold}")
    clause = "RoutedBy is undefined && maxMemory > 90000"
    check_why(ce, large, "held_by_policy", f"{line_of(clause)}: `", "maxMemory is 99000", "none matches")
    if router == "reference":
        check_why(ce, wide, "no_route", "reads `MY.Kind`", "leave `MY.` out")
    else:
        check_why(ce, wide, "pool_no_match", "is idle in the pool, and will not start")

    status = report(ce, "status", "--by", "Kind")
    assert (status["router"]["kind"] == "shunter") == (router == "shunter")
    waiting = {(row["cause"], row["group"]): (row["jobs"], row["example"]) for row in status["waiting"]}
    assert waiting["route_full", "small"] == (3, line[0])
    assert waiting["transform_failed", "broken"] == (1, broken)
    assert sum(row["jobs"] for row in status["waiting"]) == len(
        ce.queue("JobStatus == 1 && RoutedBy is undefined && RoutedToJobId is undefined")
    )
    assert sorted(row["example"] for row in status["held"]) == sorted([large, on_hold])
    assert {route["name"]: route["full"] for route in status["routes"] if route["full"]} == {
        "Small": "MaxJobs",
        "Quiet": "MaxIdleJobs",
    }
    screen = ask(ce, "status", "--by", "Kind")
    print(screen.stdout)
    assert (screen.returncode, screen.stdout.replace("\n", "").isprintable()) == (0, True)

    ce.switch_router(None)
    check_why(ce, submit("parked")[0], "router_down", "the router is not running")


def test_jobs_in_slurm(start_ce, router):
    ce = start_ce(SITE, router=router)

    def submit(lines="", kind="cpu", program=SLEEPER):
        return ce.submit(f'{program}+Kind = "{kind}"\n{lines}\nqueue\n')[0]

    running, held, removed, cancelled = (submit() for _ in range(4))
    late = submit('+BatchExtraSubmitArgs = "--begin=now+1hour"\n+maxMemory = 1234')
    nowhere, strict = submit('+BatchQueue = "nowhere"'), submit(kind="strict")
    overdue, own_rule = (
        submit("+maxWallTime = 0"),
        submit("periodic_remove = JobStatus == 2 && RequestCpus < 8"),
    )
    good, bad = submit(program="executable = /bin/true\n"), submit(program="executable = /bin/false\n")
    for job_id in running, held, removed, cancelled:
        ce.wait_for_job(job_id, JobStatus=RUNNING)
    ce.run("condor_hold", held, user="alice")
    ce.run("condor_rm", removed, user="alice")
    ce.run("scancel", slurm_id(ce, cancelled))

    check_why(
        ce, running, "running", "has been running for", "is RUNNING on bed", line_of("JOB_ROUTER_ROUTE_Cpu")
    )
    for other_id in ce.routed(running).id, slurm_id(ce, running):
        flags = () if "." in other_id else ("--slurm",)
        check_why(ce, other_id, "running", f"Job {running} has been", flags=flags)
    check_why(ce, late, "batch_pending", "pending in Slurm for the reason BeginTime", "#SBATCH --mem=1234")
    check_why(ce, nowhere, "held_after_error", "invalid partition specified: nowhere", "#SBATCH -p nowhere")
    assert [report(ce, "why", nowhere, user=user)["unseen"] for user in ("root", "bob")] == [[], []]
    check_why(ce, cancelled, "held_after_error", "removed from batch queue manually")
    check_why(ce, held, "held_by_user", "alice put it on hold")
    release = f"release its copy with `condor_ce_release {ce.routed(strict).id}`"
    check_why(ce, strict, "held_by_policy", line_of("SET PeriodicHold"), "RequestMemory is 2000", release)
    ce.wait_for_job(removed, JobStatus=REMOVED)
    check_why(ce, removed, "removed_by_user", "was removed by alice")
    check_why(ce, overdue, "removed_by_policy", "SYSTEM_PERIODIC_REMOVE at ", "maxWalltime is 0", ".conf:")
    check_why(ce, own_rule, "removed_by_policy", "its own PeriodicRemove", "RequestCpus is 1")
    ce.wait_for_job(good, JobStatus=COMPLETED)
    check_why(ce, good, "succeeded", "completed with exit code 0")
    check_why(ce, bad, "failed", "exit code 1")
    wait_for(lambda: ce.history(f'RoutedFromJobId == "{bad}"'), "the copy to reach the history")
    check_why(ce, slurm_id(ce, bad), "failed", f"Job {bad} ", flags=["--slurm"])

    def agrees_with_condor_q():
        copies = Counter((ad["RouteName"], ad["JobStatus"]) for ad in ce.queue("RoutedBy isnt undefined"))
        shown = {
            (route["name"], state): route["jobs"][name]
            for route in report(ce, "status")["routes"]
            for name, state in (("idle", IDLE), ("running", RUNNING), ("held", HELD))
            if route["jobs"][name]
        }
        return shown == copies and shown

    expected = {("Cpu", IDLE): 1, ("Cpu", RUNNING): 1, ("Cpu", HELD): 2, ("Strict", HELD): 1}
    assert wait_for(agrees_with_condor_q, "the counts to settle", pause=2) == expected
    print(ask(ce, "status").stdout)

    orphan = submit(program="executable = /bin/sleep\narguments = 5\n")
    ce.routed(orphan)
    ce.switch_router(None)
    check_why(ce, orphan, "router_down", "has completed in the batch system, but no router is running")
    ce.run("condor_rm", "-all")


def test_jobs_in_a_pool(start_ce, start_pool, router):
    batch = start_pool(BatchPool("SYSTEM_PERIODIC_HOLD = RequestMemory == 777\n"))
    ce = start_ce(routes(Pool="UNIVERSE VANILLA"), batch, router)
    batch.wait_for_slots()

    def submit(lines=""):
        return ce.submit(f"{SLEEPER}{lines}\nqueue\n")[0]

    # So that the two schedds number their jobs differently.
    submit("hold = true")
    first = submit("+xcount = 16")
    ce.wait_for_job(first, JobStatus=RUNNING)
    # One at a time, since HTCondor's router would number the copies in any order.
    ce.routed(second := submit("+xcount = 16"))
    ce.routed(huge := submit("+maxMemory = 999000"))
    odd = submit("+maxMemory = 777")
    check_why(ce, first, "running", "has been running", "in schedd lrms@bed is running", "slot1_1@", "--copy")
    check_why(ce, ce.routed(first).id, "running", f"Job {first} ", flags=["--copy"])
    check_why(ce, second, "pool_busy", "is idle in the pool", "`busy`")
    check_why(ce, huge, "pool_no_match", "will not start", "Memory")
    check_why(ce, odd, "held_by_policy", "RequestMemory == 777", "Not seen: the configuration of schedd lrms")
    usual_root = Path("/etc/condor/condor_config")
    packaged = usual_root.read_text()
    try:
        usual_root.write_text(f"include : {batch.config}\n")
        check_why(
            ce, odd, "held_by_policy", f"{batch.folder}/config.d/50-site.conf:1", "RequestMemory is 777"
        )
    finally:
        usual_root.write_text(packaged)

    fussy = submit("+maxMemory = 999000")
    batch.run("condor_hold", copy := ce.routed(fussy).id)
    batch.run("condor_qedit", copy, "PeriodicRemove", "JobStatus == 1")
    check_why(
        ce, fussy, "held_by_user", "its copy on hold", "get the copy removed", "edit its PeriodicRemove"
    )

    ce.run("condor_rm", huge)
    wait_for(lambda: ce.history(f"ClusterId == {huge[:-2]}"), "the job to reach the history")
    check_why(ce, huge, "removed_by_user", f"Job {huge} was removed", f"is also the copy of job {odd}")

    batch.run("condor_off", "-fast", "-daemon", "SCHEDD")
    wait_for(lambda: not batch.pid("condor_schedd"), "the batch schedd to stop")
    check_why(ce, second, "destination_down", "does not answer", "Not seen: the copies")
    check_why(ce, submit(), "destination_down", "lrms@bed")
    result = ask(ce, "status")
    assert (result.returncode, "Not seen: the copies: cannot ask schedd lrms@bed" in result.stdout) == (
        2,
        True,
    )


def test_the_routers_state_and_what_cannot_be_reached(start_ce, router):
    def state(expected_status, **values):
        wait_for(lambda: values.items() <= report(ce, "status")["router"].items(), f"a router with {values}")
        result = ask(ce, "status")
        print(result.stdout)
        assert result.returncode == expected_status
        return result.stdout

    ce = start_ce(PARKED, router=router)
    let_router_look(ce)
    wait_for(lambda: report(ce, "status")["router"]["started"], "the router's ad")
    assert ("Shunter" in state(0, is_running=True, configuration="current")) == (router == "shunter")
    time.sleep(1.1)
    ce.configure(routes(Other=PARK))
    assert "50-site.conf has changed" in state(1, configuration="changed")
    ce.run("condor_reconfig")
    assert re.search(r"Parked +1 +0 +0 +- +- +not listed", state(0, configuration="current"))
    if router == "shunter":
        ce.configure("this is no setting\n", "60-slip.conf")
        os.kill(ce.router_pid(), signal.SIGHUP)
        assert "60-slip.conf:1: " in state(1, configuration="stale")
        (ce.folder / "config.d/60-slip.conf").unlink()

    unknown = ask(ce, "why", "999.0")
    assert (unknown.returncode, "there is no job 999.0" in unknown.stderr) == (2, True)
    assert "shunter status" in ask(ce, "q", user="root").stderr
    ce.switch_router(None, by_force=True)
    assert state(1, is_running=False).startswith("The router is not running.")
    ce.stop_schedd()
    for command in ["status"], ["why", "1.0"]:
        result = ask(ce, *command)
        print(result.stderr)
        assert (result.returncode, "error: cannot ask the local schedd: " in result.stderr) == (2, True)


def test_configuration_files_that_come_and_go(start_ce, router):
    def problem():
        status = report(ce, "status")
        assert status["unseen"] == [] or status["router"]["problem"]
        return status["router"]["problem"]

    ce = start_ce(PARKED + "include command : /bin/echo A = 1\n", router=None)
    folder, old = ce.folder / "config.d", ce.folder / "old"
    extra = ce.configure("JOB_ROUTER_MAX_JOBS = 7\n", "60 extra.conf")
    old.write_text("JOB_ROUTER_MAX_JOBS = 8\n")
    ce.switch_router(router)
    let_router_look(ce)
    wait_for(lambda: report(ce, "status")["router"]["started"], "the router's ad")
    time.sleep(1.1)
    for name in ".50-site.conf.swp", "50-site.conf~", "50-site.conf.rpmsave":
        (folder / name).write_text("A = 2\n")
    assert problem() == ""
    added = old.rename(folder / "70-old.conf")
    assert problem() == f"{added} has {'been added' if router == 'shunter' else 'changed'}"
    (second := folder / "80-new.conf").write_text("A = 3\n")
    assert problem() == f"{added} and 1 more have changed"
    second.unlink()
    added.replace(extra)
    assert problem() == f"{extra} has changed"
    extra.unlink()
    assert problem() == f"{extra} has been removed"
    assert ask(ce, "status").returncode == 1
    ce.run("condor_reconfig")
    wait_for(lambda: ask(ce, "status").returncode == 0, "the reload")


def test_the_slurm_id_of_a_held_copy(start_ce, router):
    ce = start_ce(SITE, router=router)
    jobs = ce.submit(f'{SLEEPER}+Kind = "cpu"\nqueue 2\n')
    numbers, copies = [slurm_id(ce, job) for job in jobs], [ce.routed(job).id for job in jobs]
    ce.run("scancel", numbers[0])
    ce.run("condor_hold", copies[1])
    wait_for(lambda: not ce.run("squeue", "--noheader", "--jobs", ",".join(numbers)).stdout, "their end")
    for job, copy, number in zip(jobs, copies, numbers, strict=True):
        assert "slurm/" not in (ce.wait_for_job(copy, JobStatus=HELD, Managed="Schedd")["GridJobId"] or "")
        for words in [job], [number, "--slurm"]:
            output = ask(ce, "why", *words, user="root").stdout
            assert output.startswith(f"Job {job} is held")
            assert (f"job {number} is CANCELLED" in output, "Not seen" in output) == (True, False)
        assert (
            f"Not seen: any Slurm id that the copy had, which only {ce.queue_log} "
            in ask(ce, "why", job).stdout
        )
    assert "could not see the Slurm ids of held copies" in ask(ce, "why", numbers[0], "--slurm").stderr
    # A schedd compacts its log when it starts.
    ce.stop_schedd()
    ce.start_schedd()
    assert "for a time: it has none now" in ask(ce, "why", jobs[0], user="root").stdout


def test_a_job_that_only_slurms_accounting_remembers(start_pool, router):
    with PrivateSlurm(accounting=True) as slurm:
        ce = Ce(SITE, router)
        ce.environment["SLURM_CONF"] = str(slurm.config)
        start_pool(ce)
        (job,) = ce.submit('executable = /bin/false\n+Kind = "cpu"\nqueue\n')
        ce.wait_for_job(job, JobStatus=COMPLETED)
        slurm.wait_until_forgotten()
        wait_for(lambda: "FAILED" in slurm.run("sacct", "--jobs=1").stdout, "the record of the end")
        check_why(ce, job, "failed", "ended in Slurm as FAILED, with exit code 1", "job 1 is FAILED on bed")
        slurm.stop("slurmdbd")
        assert "Not seen: Slurm's record of job 1: " in ask(ce, "why", job).stdout


def test_a_route_that_is_throttled_after_failures(start_ce, router):
    ce = start_ce(routes(Parked=f"FailureRateThreshold = 0.0001\n{PARK}"), router=None)
    # Both routers count failures over ten minutes, which no setting changes, so their clock starts behind.
    clock = ce.configure("-700", "../clock")
    variables = f"LD_PRELOAD={FAKETIME} FAKETIME_TIMESTAMP_FILE={clock} FAKETIME_NO_CACHE=1 NO_FAKE_STAT=1"
    ce.configure(f'JOB_ROUTER_ENVIRONMENT = "{variables}"\n', "60-clock.conf")
    ce.switch_router(router)
    (lost,) = burst(ce, 1)
    ce.run("condor_rm", ce.routed(lost).id)
    ce.wait_for_log("JobRouterLog", r"(?m)its copy was removed|^Parked .* 0 +1$")
    ce.configure("+0", "../clock")
    ce.wait_for_log("JobRouterLog", "adjusting throttle|throttle for alice")

    last = burst(ce, 5)[-1]
    check_why(ce, last, "throttled", "route Parked is throttled after failures", "Find out why")
    wait_for(lambda: report(ce, "status")["routes"][0]["throttle"], "the throttle in `status`")
    shown = "some owners" if router == "shunter" else r"[\d.]+ jobs/sec"
    assert re.search(f"Parked .* throttled: {shown}", ask(ce, "status").stdout)
    assert "throttled" in [row["cause"] for row in report(ce, "status")["waiting"]]


def test_jobs_that_have_not_reached_slurm(start_ce, router):
    ce = start_ce(SITE + "GRIDMANAGER = /bin/false\n", router=router)
    (stranded,) = ce.submit(f'{SLEEPER}+Kind = "cpu"\nqueue\n')
    check_why(ce, stranded, "not_submitted", "the grid manager has yet to hand it", "alice's GridmanagerLog")
    # As a remote submitter leaves a job until it has sent the input.
    (spooling,) = ce.submit(f"{SLEEPER}hold = true\n+HoldReasonCode = 16\nqueue\n")
    check_why(ce, spooling, "spooling", "until its input files have arrived")


def test_a_misspelt_grid_resource(start_ce, router):
    ce = start_ce(routes(Typo='GridResource = "batch slrum"'), router=router)
    (job,) = ce.submit(f"{SLEEPER}queue\n")
    wait_for(lambda: ce.routed(job)["GridResourceUnavailableTime"], "the grid manager to give up")
    problem = 'cannot reach the batch system (GridResource = "batch slrum")'
    check_why(ce, job, "not_submitted", problem, "Run `shunter check`")
    assert "GRIDMANAGER_MAX" not in ask(ce, "why", job).stdout
    assert "no batch system `slrum`" in (result := ask(ce, "check")).stdout + result.stderr


def test_a_release_that_would_get_the_job_removed(start_real_ce, router):
    policy = (
        "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && RoutedBy is undefined && Bad\nPERIODIC_EXPR_INTERVAL = 2\n"
    )
    ce = start_real_ce("slurm", routes(Cpu=TO_SLURM) + policy, router)
    doomed, kept, cancelled = (ce.submit_pilot(seconds=600) for _ in range(3))
    bad = ce.submit_pilot(seconds=600, lines="+Bad = true")
    refused = ce.submit_pilot(lines='+BatchQueue = "nowhere"')
    for job in doomed, kept, cancelled:
        ce.wait_for_job(job, JobStatus=RUNNING)
    ce.run("condor_hold", doomed, kept)
    ce.run("scancel", slurm_id(ce, cancelled))

    cause = "removed by SYSTEM_PERIODIC_REMOVE due to disabled job retries."
    remedy = "override ENABLE_JOB_RETRIES (now False) in /etc/condor-ce/config.d"
    warning = f"A release now would probably get the job {cause} To keep it, first {remedy} and reload."
    check_why(ce, doomed, "held_by_user", "root or condor put it on hold", warning)
    check_why(ce, cancelled, "held_after_error", "removed from batch queue manually", warning)
    # The reason that the CE records for this hold is about routes, and would mislead.
    check_why(ce, bad, "held_by_policy", "&& Bad` was true", warning)
    check_why(ce, refused, "held_after_error", "invalid partition", "Mend that, and release its copy")

    ce.run("condor_release", doomed, ce.routed(cancelled).id)
    setting = "`$(ENABLE_JOB_RETRIES) =!= True` is true: ENABLE_JOB_RETRIES is False"
    for job in doomed, cancelled:
        check_why(ce, job, "removed_by_policy", f"Job {job} was {cause}", remedy, setting)

    ce.configure("ENABLE_JOB_RETRIES = True\n", "60-retries.conf")
    for user in "root", "bob":
        story = report(ce, "why", kept, user=user)
        assert "reload" in story["advice"].lower()
        assert any("60-retries.conf has " in remark for remark in story["remarks"])
    ce.run("condor_reconfig")
    advice = f"Release it with `condor_ce_release {kept}`."
    wait_for(lambda: report(ce, "why", kept)["advice"] == advice, "the reload")
    ce.run("condor_release", kept)
    ce.wait_for_job(kept, JobStatus=RUNNING)
    ce.run("condor_rm", "-all")


def test_mending_a_copy_that_slurm_refused(start_ce, router):
    ce = start_ce(routes(Cpu=TO_SLURM), router=router)
    [job] = ce.submit(f'{SLEEPER}+queue = "long"\nqueue\n')
    ce.wait_for_job(job, JobStatus=HELD)
    copy = ce.routed(job).id
    directive, edit = "#SBATCH -p long  (from BatchQueue)", f"`condor_ce_qedit {copy} NAME VALUE`"
    check_why(ce, job, "held_after_error", "invalid partition", directive, edit)

    # Paused, the router lags behind the copy, as it does between two polls.
    with paused(ce.router_pid()):
        ce.run("condor_qedit", copy, "BatchQueue", '"longer"')
        ce.run("condor_release", copy)
        wait_for(lambda: "longer" in (ce.routed(job)["HoldReason"] or ""), "a second hold")
        check_why(ce, job, "held_after_error", "specified: longer", f"`condor_ce_release {copy}`")
        ce.run("condor_qedit", copy, "BatchQueue", '"cpu"')
        ce.run("condor_release", copy)
        check_why(ce, job, "not_yet", "held only until the router sees that its copy has been released")
    ce.wait_for_job(job, JobStatus=RUNNING)

    manager = int(re.findall(r"Started condor_gmanager .* pid=(\d+)", ce.log("SchedLog"))[-1])
    with paused(manager):
        ce.run("scancel", slurm_id(ce, job))
        check_why(ce, job, "not_yet", "is CANCELLED in Slurm, which the queue does not show yet")


def test_an_edit_with_no_reload(start_ce, router):
    def site(kind, most):
        return routes(
            Shut=f'REQUIREMENTS Kind == "shut"\nMaxJobs = {most}\n{PARK}',
            Cpu=f'REQUIREMENTS Kind == "{kind}"\n{PARK}',
        )

    ce = start_ce(site("cpu", 0), router=router)
    odd, shut = (ce.submit(f'{SLEEPER}+Kind = "{kind}"\nqueue\n')[0] for kind in ("odd", "shut"))
    wait_for(lambda: report(ce, "status")["router"]["started"], "the router's ad")
    check_why(ce, odd, "no_route", "no route matches", "give it a route")
    check_why(ce, shut, "route_full", "is at MaxJobs", "Raise MaxJobs above 0")
    time.sleep(1.1)
    ce.configure(site("odd", 5))

    sentence = ask(ce, "status").stdout.splitlines()[1]
    assert "50-site.conf has changed since the router read" in sentence
    for user in "root", "bob":
        stories = [report(ce, "why", job, user=user) for job in (odd, shut)]
        causes = ["no_route", "route_full"] if router == "shunter" else ["not_reloaded"] * 2
        assert [(each["cause"], each["advice"], each["remarks"]) for each in stories] == [
            (cause, sentence, []) for cause in causes
        ]
    ce.run("condor_reconfig")
    wait_until_linked(ce, [odd, shut])
