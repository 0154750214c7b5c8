"""`status` and `why` on the embedded queue. The live tests have them on a schedd."""

import json
import signal
import time

import pytest

from shunter.inspection.installation import RouterState, open_installation
from shunter.inspection.status import take_status
from shunter.inspection.why import tell_story
from tests.daemon.embedded.site import Site, wait_for

ROUTES = """\
JOB_ROUTER_ROUTE_NAMES = Here
JOB_ROUTER_ROUTE_Here @=end
  REQUIREMENTS Vo isnt undefined
  UNIVERSE vanilla
  MaxJobs = 2
@end
NUM_CPUS = 1
PERIODIC_EXPR_INTERVAL = 1
SYSTEM_PERIODIC_HOLD = Vo =?= "banned"
"""


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, ROUTES) as site:
        yield site


@pytest.fixture
def ask(site, shunter):
    return lambda *words: shunter(*words, "--state", site.state)


def headline(ask, job):
    return ask("why", job).out.partition("\n")[0]


def test_each_job_from_its_arrival_to_its_end(site, ask):
    running, queued, first, second = site.submit_pilots('+Vo = "cms\x1b[2J"', count=4)
    (stray,), (banned,) = site.submit_pilots(), site.submit_pilots('+Vo = "banned"')
    assert ask("status").out.startswith("The router is not running.\n")
    site.serve()
    site.wait_for_job(running, "running")
    site.wait_for_job(banned, "held")
    wait_for(lambda: site.jobs()[second]["reason"] and site.jobs()[stray]["reason"], "the wait reasons")

    assert (ask("why", running).status, ask("why", queued).status) == (0, 1)
    assert "has been running for " in headline(ask, running)
    assert "is routed, and waits: " in headline(ask, queued)
    assert headline(ask, second).endswith("route Here is at MaxJobs; it is number 2 of 2 in line.")
    assert "for route Here, `Vo =!= undefined` is false: Vo is undefined" in headline(ask, stray)
    assert "SYSTEM_PERIODIC_HOLD at " in headline(ask, banned)
    assert 'site.conf:9: `Vo =?= "banned"` was true' in headline(ask, banned)

    status = json.loads(ask("status", "--by", "Vo", "--format", "json").out)
    counts = {"idle": 1, "running": 1, "held": 0, "ending": 0}
    (route,) = status["routes"]
    assert (route["jobs"], route["groups"], route["full"]) == (counts, {"cms\x1b[2J": counts}, "MaxJobs")
    waiting = [(row["cause"], row["jobs"], row["example"]) for row in status["waiting"]]
    assert waiting == [("route_full", 2, first), ("no_route", 1, stray)]
    screen = ask("status", "--by", "Vo")
    assert (screen.status, "cms\\x1b[2J" in screen.out, "\x1b" in screen.out) == (0, True, False)

    site.run("rm", second)
    site.write("finish", "3")
    site.wait_for_job(running, "completed")
    assert headline(ask, running) == f"Job {running} ended with exit code 3."
    assert " was removed by " in headline(ask, second)


def test_a_refused_or_unread_configuration_shows(site, ask):
    def configuration():
        result = ask("status", "--format", "json")
        return result.status, json.loads(result.out)["router"]["configuration"]

    daemon = site.serve()
    site.wait_for_log("ready")
    wait_for(lambda: configuration() == (0, "current"), "the daemon's report")
    time.sleep(1.1)
    site.configure("JOB_ROUTER_ROUTE_NAMES = Here Gone")
    assert configuration() == (1, "changed")
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: configuration() == (1, "stale"), "the refusal")
    assert "site.conf:10: route Gone is listed" in ask("status").out


def test_files_that_come_and_go_show_unless_they_are_ignored(site, ask, tmp_path):
    def problem():
        return json.loads(ask("status", "--format", "json").out)["router"]["problem"]

    folder, old = tmp_path / "config é.d", tmp_path / "old"
    folder.mkdir()
    old.write_text("B = 1\n")
    (first := folder / "10.conf").write_text("A = 1\n")
    daemon = site.serve("-c", folder)
    wait_for(lambda: "on the installed configuration" in ask("status").out, "the daemon's report")
    for name in ".10.conf.swp", "10.conf~", "10.conf.rpmsave":
        (folder / name).write_text("A = 2\n")
    assert problem() == ""
    second = old.rename(folder / "20.conf")
    assert problem() == f"{second} has been added"
    second.replace(first)
    assert problem() == f"{first} has changed"
    first.unlink()
    assert (ask("status").status, problem()) == (1, f"{first} has been removed")
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: ask("status").status == 0, "the reload")


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["why", "9.0"], "there is no job 9.0"),
        (["why", "77", "--slurm"], "there is no job 77"),
        (["why", "1.0 || true"], "is not an id"),
        (["why", "1.0", "--slurm"], "is not a Slurm id"),
        (["status", "--by", "Owner +"], "at character 8"),
        (["status", "--watch", "nan"], "is not a number of seconds"),
    ],
)
def test_bad_input(site, ask, words, problem):
    site.submit_pilots()
    result = ask(*words)
    assert (result.status, problem in result.err) == (2, True)


def test_watch_refreshes_until_interrupted(site):
    site.submit_pilots()
    with site.start("status", "--watch", "0.1", "--format", "json", stdout=-1) as watch:
        assert [len(json.loads(watch.stdout.readline())["waiting"]) for _ in range(2)] == [1, 1]
        watch.send_signal(signal.SIGINT)
        assert watch.wait(60) == 130


def test_a_failing_update_hook_shows_while_the_copy_runs(site, ask, write_hook):
    hook = write_hook("test -e $OUT/broken || exit 0\necho 'database is down' >&2\nexit 3")
    site.configure(f"JOB_ROUTER_POLLING_PERIOD = 1\nK_HOOK_UPDATE_JOB_INFO = {hook}")
    (job,) = site.submit_pilots('+Vo = "cms"\n+HookKeyword = "K"')
    site.serve("--allow-commands")
    site.wait_for_job(job, "running")
    assert "stalled by" not in ask("status").out
    (write_hook.out / "broken").touch()
    wait_for(lambda: ask("why", job).status == 1, "the hook's failure")
    failure = "hook K_HOOK_UPDATE_JOB_INFO exited with status 3: database is down"
    assert headline(ask, job).endswith(f"cannot follow its copy: {failure}.")
    status = json.loads(ask("status", "--format", "json").out)
    assert [(row["reason"], row["example"]) for row in status["stalled"]] == [(failure, job)]
    assert status["waiting"] == status["held"] == []
    assert "Routed, but stalled by a hook: 1 job" in ask("status").out
    (write_hook.out / "broken").unlink()
    wait_for(lambda: ask("why", job).status == 0, "the hook's recovery")


def test_the_place_in_line_is_within_the_share(site, ask):
    site.write("site.conf", ROUTES.replace("MaxJobs = 2", "MaxJobs = 1\nShareBy = Vo"))
    (running,) = site.submit_pilots('+Vo = "cms"')
    site.serve()
    site.wait_for_job(running, "running")
    jobs = *site.submit_pilots('+Vo = "cms"', count=2), *site.submit_pilots('+Vo = "atlas"')
    wait_for(lambda: all(site.jobs()[job]["reason"] for job in jobs), "the wait reasons")
    assert [headline(ask, job).partition("it is number ")[2] for job in jobs] == [
        f"{place} in its share's line, and 3 jobs wait in all shares."
        for place in ("1 of 2", "2 of 2", "1 of 1")
    ]


def test_a_translate_hook_is_named_and_the_ad_without_it_is_not_judged(site, write_hook):
    site.write("site.conf", ROUTES.replace("MaxJobs = 2", 'SET Owner "nobody else"'))
    site.configure(f"K_HOOK_TRANSLATE_JOB = {write_hook('exit 3')}")
    assert site.serve("--until-empty", "--allow-commands").wait(60) == 0
    (plain,) = site.submit_pilots('+Vo = "cms"')
    hooked, _ = site.submit_pilots('+Vo = "cms"\n+HookKeyword = "K"', count=2)
    with open_installation(str(site.state)) as installation:
        installation.state = RouterState("htcondor", "25.0.0", True)
        assert tell_story(installation, plain).cause == "route_unusable"
        assert tell_story(installation, hooked).verdict.endswith("which takes the hook K_HOOK_TRANSLATE_JOB")
        assert sum("K_HOOK_TRANSLATE_JOB" in each for each in take_status(installation).unseen) == 1


@pytest.mark.parametrize(
    ("limits", "setting", "advice"),
    [
        ("MaxJobs = 0", "", "Raise MaxJobs above 0"),
        ("MaxIdleJobs = 0", "", "Raise MaxIdleJobs above 0"),
        ("ShareBy = Vo\nMaxJobsPerShare = 0", "", "Raise MaxJobsPerShare above 0"),
        ("", "JOB_ROUTER_MAX_JOBS = 0", "Raise JOB_ROUTER_MAX_JOBS above 0"),
        ("MaxJobs = 1", "", "Wait for room, or raise that limit."),
    ],
)
def test_waiting_is_advised_only_if_room_can_come_free(site, ask, limits, setting, advice):
    site.write("site.conf", ROUTES.replace("MaxJobs = 2", limits) + setting)
    _, job = site.submit_pilots('+Vo = "cms"', count=2)
    site.serve()
    wait_for(lambda: site.jobs()[job]["reason"], "the wait reason")
    assert ask("why", job).out.splitlines()[1].startswith(advice)


def test_edits_that_the_router_has_not_read_come_before_other_advice(site, ask, tmp_path):
    (other := tmp_path / "other.conf").write_text("A = 1\n")
    (job,) = site.submit_pilots()
    site.serve("-c", other)
    wait_for(lambda: "on the installed configuration" in ask("status").out, "the daemon's report")
    site.configure("B = 1")
    other.write_text("A = 2\n")
    sentence = ask("status").out.splitlines()[1]
    assert ".conf and 1 more have changed since the router read" in sentence
    assert ask("why", job).out.splitlines()[1] == sentence


def test_a_release_is_not_advised_without_the_removal_that_would_follow(site, ask):
    site.configure("MOST = 1\nSYSTEM_PERIODIC_REMOVE = NumJobStarts > $(MOST)")
    started, waiting = site.submit_pilots('+Vo = "cms"', count=2)
    site.serve()
    site.wait_for_job(started, "running")
    site.run("hold", waiting, started)
    assert ask("why", waiting).out.splitlines()[1] == f"Release it with `shunter release {waiting}`."
    advice = ask("why", started).out.splitlines()[1]
    assert advice.startswith("A release now would probably get the job removed by SYSTEM_PERIODIC_REMOVE")
    assert "first change MOST (now 1) at " in advice
    site.run("release", started)
    site.wait_for_job(started, "removed")
    assert headline(ask, started).endswith("`NumJobStarts > $(MOST)` was true.")
