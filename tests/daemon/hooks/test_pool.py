"""Real hooks under the embedded daemon. The schedd's are in tests/live."""

import pytest

from tests.daemon.embedded.site import LOCAL, Site, is_alive, wait_for


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, LOCAL + "JOB_ROUTER_POLLING_PERIOD = 1\nJOB_ROUTER_HOOK_KEYWORD = K\n") as site:
        yield site


def test_every_hook_runs_and_none_as_root(site, write_hook):
    bodies = {
        "TRANSLATE_JOB": "sed 1,2d; echo 'Arguments = \"translated\"'",
        "UPDATE_JOB_INFO": "echo 'Cost = 2'",
        "JOB_EXIT": "echo 'Final = 3'; echo a remark >&2",
        "JOB_CLEANUP": "",
    }
    for kind, body in bodies.items():
        site.configure(f"K_HOOK_{kind} = {write_hook(f'id -u >$OUT/{kind}; {body}', kind)}")
    site.configure("K_ATTRS_TO_COPY = Cost")
    (job,) = site.submit("executable = /bin/echo\noutput = out\nqueue\n")
    assert not list(write_hook.out.iterdir())
    assert "--allow-commands" in site.run("serve", "-c", "site.conf", status=2).stderr
    assert site.serve("--until-empty", "--allow-commands").wait(180) == 0
    assert (site.read("out"), site.ad(job)["Cost"], site.ad(job)["Final"]) == ("translated\n", 2, 3)
    assert all(int((write_hook.out / kind).read_text()) for kind in bodies)
    assert "job 1.0: hook K_HOOK_JOB_EXIT says: a remark" in site.read("serve.log")


def test_a_slow_hook_delays_only_its_own_job_and_ends_with_a_killed_daemon(site, write_hook):
    hook = write_hook('ad=$(sed 1,2d); case $ad in *Slow*) echo $$ >$OUT/pid; sleep 1000; esac; echo "$ad"')
    site.configure(f"K_HOOK_TRANSLATE_JOB = {hook}\nK_HOOK_TRANSLATE_JOB_TIMEOUT = 1000")
    slow, quick = site.submit("executable = /bin/true\n+Slow = 1\nqueue") + site.submit(
        "executable = /bin/true\nqueue"
    )
    daemon = site.serve("--allow-commands")
    site.wait_for_job(quick, "completed")
    wait_for(lambda: "still running" in site.jobs()[slow]["reason"], "the reason")
    pid = int(wait_for((write_hook.out / "pid").read_text, "the hook's process id"))
    daemon.kill()
    wait_for(lambda: not is_alive(pid), "the hook to be killed")


def test_a_worker_that_dies_is_replaced(site, write_hook):
    hook = write_hook("mkdir $OUT/once && kill -9 $PPID; sed 1,2d")
    site.configure(f"K_HOOK_TRANSLATE_JOB = {hook}")
    (job,) = site.submit("executable = /bin/true\nqueue")
    site.serve("--allow-commands")
    site.wait_for_job(job, "completed")
    assert "hook K_HOOK_TRANSLATE_JOB lost its worker" in site.read("serve.log")
