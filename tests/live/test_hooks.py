"""Job hooks: the same scripts under HTCondor's router and under Shunter, and hooks that misbehave."""

import random
import re
import time
from pathlib import Path

import pytest

from tests.live.bed.observer import Observer
from tests.live.bed.pools import COMPLETED, IDLE, REMOVED, kill, user_folder, wait_for
from tests.live.sites import OWN_TO_EACH_JOB, PARK, PARKED, audit, burst, routes, wait_until_linked

pytestmark = pytest.mark.shunter_only

HOOKS = {
    "translate": "TRANSLATE_JOB",
    "update": "UPDATE_JOB_INFO",
    "finalize": "JOB_FINALIZE",
    "cleanup": "JOB_CLEANUP",
}
CELLS = [f"{hook}-{kind}" for hook in HOOKS for kind in ("output", "silent", "status", "garbage")]
# HTCondor's router lets these jobs go as completed, with no event for their end. See docs/differences.md.
RUN_AGAIN = ["finalize-status", "finalize-garbage"]
# A job's `Cell` says what one of its hooks does. A fault comes only at the first call, so that every job
# ends.
SCRIPT = r"""
input=$(cat; echo x); input=${input%x}
cell=$(printf %s "$input" | sed -n 's/^Cell = "\(.*\)"/\1/p' | head -1)
hook=${0##*/}; first=; grep -qs $hook $OUT/$cell || first=1
echo $hook $(id -un) >>$OUT/$cell
[ -z "$first" ] || printf %s "$input" >$OUT/$cell.$hook
case $cell$first in
    $hook-status1) exit 3;;
    $hook-garbage1) echo 'not an assignment'; exit;;
    $hook-silent1) exit;;
esac
[ $hook != translate ] || printf %s "$input" | sed '1,2d; /^Junk/d'
case $cell in $hook-output) printf '\nFrom_%s = 7\nUnlisted_%s = "a b"\n' $hook $hook;; esac
"""


def install(script, hooks=HOOKS, keyword="K", names=HOOKS):
    """The settings that make a script these hooks, and the folder `$OUT` that it may write in."""
    folder = user_folder("root")
    (out := folder / "out").mkdir()
    out.chmod(0o1777)
    for hook in hooks:
        (folder / hook).write_text(f"#!/bin/sh\nOUT={out}\n{script}\n")
        (folder / hook).chmod(0o755)
    settings = "".join(f"{keyword}_HOOK_{names[hook]} = {folder}/{hook}\n" for hook in hooks)
    return f"{settings}JOB_ROUTER_HOOK_KEYWORD = {keyword}\nJOB_ROUTER_POLLING_PERIOD = 1\n", out


def hook_attributes(ad):
    return {name: value for name, value in ad.items() if re.match("from_|unlisted_|junk", name)}


class Trial:
    """One job for each cell, and one for each way of choosing hooks, under one router."""

    def __init__(self, start_ce, batch, router, folder):
        settings, self.out = install(SCRIPT)
        settings += install(SCRIPT, ["finalize"], "OLD", {"finalize": "JOB_EXIT"})[0]
        settings += (
            f"JOB_ROUTER_HOOK_KEYWORD = K\nK_ATTRS_TO_COPY = From_update\nJOB_ROUTER_NAME = {router}\n"
        )
        settings += "ENABLE_JOB_RETRIES = True\n"
        self.ce = ce = start_ce(
            settings + routes(Far="UNIVERSE VANILLA\nCOPY From_translate From_route"), batch, router
        )
        jobs = {cell: f'+Cell = "{cell}"\narguments = {cell}' for cell in CELLS}
        jobs |= {"opted-out": '+Cell = "translate-output"\narguments = update-silent\n+HookKeyword = ""'}
        jobs |= {"old-name": '+Cell = "finalize-output"\narguments = update-silent\n+HookKeyword = "old"'}
        self.logs = {name: folder / f"{router}-{name}.log" for name in jobs}
        # HTCondor's router skips the update hook for a copy that has ended before its first look at it.
        (program := folder / f"{router}.sh").write_text(
            f"#!/bin/sh\nuntil grep -q update {self.out}/$1; do sleep 0.2; done\n"
        )
        program.chmod(0o755)
        common = f"executable = {program}\n+Junk = 1\n"
        self.ids = {
            name: ce.submit(f"{common}log = {self.logs[name]}\n{lines}\nqueue", folder=folder)[0]
            for name, lines in jobs.items()
        }

    def results(self):
        ce, results = self.ce, {}
        made = f'RoutedBy == "{ce.router}"'
        wait_for(lambda: not ce.queue() and not ce.destination.queue(made), "every job to leave", 400, 1)
        sources, copies = ce.ever(), ce.destination.ever(made).values()
        for name, job in self.ids.items():
            own = sorted(
                (ad for ad in copies if ad["RoutedFromJobId"] == job), key=lambda ad: ad["ClusterId"]
            )
            calls = (self.out / name).read_text().splitlines() if name in CELLS else []
            results[name] = {
                "source": [
                    sources[job][key] for key in ("JobStatus", "Managed", "ExitCode", "RouteWaitReason")
                ],
                "attributes": [hook_attributes(ad) for ad in (sources[job], *own)],
                "last copy": own[-1]["JobStatus"],
                # How often the update hook runs depends on the time.
                "calls": [call for call in calls if call != "update alice"],
                "ends": self.logs[name].read_text().count("Job terminated"),
            }
        return results

    def submitted(self):
        """Each source's first copy as it was submitted, by cell."""
        ads = Observer(self.ce.destination).update().as_submitted.values()
        ignored = {*OWN_TO_EACH_JOB, "routedby"}
        return {
            (ad["cell"], ad.get("hookkeyword")): {
                key: text.replace(f":{self.ce.port}", ":PORT").replace(self.ce.router, "ROUTER")
                for key, text in ad.items()
                if key not in ignored
            }
            for ad in reversed(ads)
            if ad.get("routedby") == f'"{self.ce.router}"'
        }

    def input_outline(self, hook):
        text = (self.out / f"cleanup-silent.{hook}").read_text()
        return re.findall(r"(?m)^(?:\[.*|-+|Cell = .*|Owner = .*|$)", text)


def test_the_same_scripts_give_the_same_copies_and_sources_under_both_routers(start_ce, batch):
    folder = user_folder()
    theirs, ours = (Trial(start_ce, batch, router, folder) for router in ("reference", "shunter"))
    expected, found = theirs.results(), ours.results()
    for cell in RUN_AGAIN:
        assert (expected.pop(cell)["ends"], found[cell]["ends"]) == (0, 1)
        assert found.pop(cell)["calls"] == ["translate alice", "finalize alice", "cleanup alice"] * 2
    for name in expected:
        assert found[name] == expected[name], name
    assert found["update-output"]["attributes"][0] == {"junk": 1, "from_update": 7}
    assert "from_finalize" in found["old-name"]["attributes"][0]
    submitted = theirs.submitted()
    for cell in '"translate-status"', '"translate-garbage"':
        # What is left of the claim that HTCondor's router makes before the hook, and Shunter after it.
        del submitted[cell, None]["managed"], submitted[cell, None]["managedmanager"]
    assert ours.submitted() == submitted
    for hook in HOOKS:
        assert ours.input_outline(hook) == theirs.input_outline(hook)


MISBEHAVING = """
ad=$(sed 1,2d)
case $ad in
    *Fault*hangs*) sleep 1000;;
    *Fault*floods*) yes;;
    *Fault*crashes*) echo "$ad"; kill -SEGV $$;;
esac
echo "$ad"; echo 'Owner = "root"'; echo 'User = "root@x"'; echo "RanAs = \\"$(id -un)\\""
echo "Secrets = $(env | grep -c -e INHERIT -e PRIVATE)"
"""


def test_hooks_that_hang_flood_or_crash_hold_up_no_other_owner(start_ce):
    ce = start_ce(install(MISBEHAVING, ["translate"])[0] + PARKED + "K_HOOK_TRANSLATE_JOB_TIMEOUT = 1000\n")
    reasons = {
        "floods": "printed more than",
        "crashes": "was killed by signal 11",
        "hangs": "is still running",
    }
    faulty = {fault: burst(ce, 20, f'+Fault = "{fault}"') for fault in reasons}
    wait_for(lambda: ce.job(faulty["hangs"][-1])["RouteWaitReason"], "the hooks to hang")
    wait_until_linked(ce, ids := burst(ce, 40, user="bob"))
    assert not audit(ce, ids)
    copies = ce.queue("RoutedBy isnt undefined")
    assert {(ad["Owner"], ad["RanAs"], ad["Secrets"]) for ad in copies} == {("bob", "bob", 0)}
    for fault, reason in reasons.items():
        said = wait_for(lambda fault=fault: ce.job(faulty[fault][0])["RouteWaitReason"], "a reason")
        assert reason in said or reasons["hangs"] in said
        assert re.search(reason, ce.log("JobRouterLog"))


def test_a_hook_is_stopped_at_its_time_limit_and_a_hold_waits_for_the_cleanup_hook(start_ce):
    script = (
        "case $0 in *cleanup) cat >$OUT/ad; until [ -e $OUT/go ]; do sleep 0.2; done; exit; esac"
        + MISBEHAVING
    )
    settings, out = install(script, ["translate", "cleanup"])
    ce = start_ce(settings + PARKED + "K_HOOK_TRANSLATE_JOB_TIMEOUT = 5\nK_HOOK_JOB_CLEANUP_TIMEOUT = 1000\n")
    burst(ce, 1, '+Fault = "hangs"')
    ce.wait_for_log("JobRouterLog", "hook K_HOOK_TRANSLATE_JOB did not finish in 5 s")
    copy = ce.routed(job := burst(ce, 1)[0])
    ce.run("condor_hold", job)
    wait_for(
        lambda: (out / "ad").exists() and "RoutedFromJobId" in (out / "ad").read_text(), "the cleanup hook"
    )
    assert ce.job(copy.id).has(JobStatus=IDLE)
    (out / "go").touch()
    ce.wait_for_job(copy.id, JobStatus=REMOVED)


@pytest.mark.parametrize("schedds", [1, 2])
def test_kills_lose_and_double_no_job_and_skip_no_hook(start_ce, request, schedds):
    script = """ad=$(cat); sleep 0.2
    echo "$ad" | sed -n 's/^Tag = //p' | head -1 >>$OUT/${0##*/}
    case $0 in *translate) echo "$ad" | sed 1,2d;; *finalize) echo 'Finalized = true';; esac"""
    settings, out = install(script)
    batch = request.getfixturevalue("batch") if schedds == 2 else None
    ce, chance = start_ce(settings + routes(Parked=PARK), batch, router=None), random.Random(schedds)
    ids, kills = burst(ce, 60, "+Tag = $(Process)\nlog = log"), 0
    end = "JobStatus=4", "ExitCode=0", "ExitBySignal=false", "JobFinishedHookDone=1"
    while ce.queue('RoutedBy is undefined && Managed isnt "ScheddDone"'):
        assert kills < 200
        with ce.serve() as daemon:
            kills += 1
            wait_for(
                lambda n=kills: ce.log("JobRouterLog").count(" ready") >= n or daemon.poll(),
                "a start",
                pause=0.02,
            )
            time.sleep(chance.uniform(0, 0.3 * kills))
            kill([daemon.pid])
        ce.destination.run(
            "condor_qedit", "-constraint", "RoutedBy isnt undefined && JobStatus == 1", *end, check=False
        )
    assert kills > 2 and not audit(ce, ids)
    sources = ce.ever("RoutedBy is undefined").values()
    assert all(ad.has(JobStatus=COMPLETED, Finalized=True) for ad in sources)
    assert Path(next(iter(sources))["UserLog"]).read_text().count("Job terminated") == len(ids)
    for hook in HOOKS:
        assert set((out / hook).read_text().split()) == set(map(str, range(len(ids))))
