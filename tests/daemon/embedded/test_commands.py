"""submit, q, hold, release and rm, and what serve refuses."""

import json
import os

import pytest

from shunter.daemon.embedded import submission

JOB = "executable = /bin/true\n"
SLURM = 'JOB_ROUTER_ROUTE_Here @=end\nREQUIREMENTS !Unroutable\nGridResource = "batch slurm"\n@end'


@pytest.fixture
def run(site, shunter, monkeypatch):
    monkeypatch.chdir(site.folder)
    return lambda command, *arguments: shunter(command, "--state", site.state, *arguments)


@pytest.fixture
def submit(site, run):
    return lambda text, *flags: run("submit", site.write("job.sub", text), *flags)


def test_submit_prints_the_ids_and_q_lists_the_jobs(run, submit):
    assert run("q") == (0, "0 jobs\n", "")
    two_clusters = f"{JOB}+Size = $(Process) * 1.5\nqueue 3\nexecutable = /bin/false\nhold = true\nqueue\n"
    assert submit(two_clusters) == (0, "submitted 4 jobs: 1.0-1.2, 2.0\n", "")
    assert run("q", "1.1", "2").out == (
        "ID   STATUS  ROUTE  BATCH ID  PROGRAM  DETAIL\n"
        "1.1  idle                     true     not routed yet\n"
        "2.0  held                     false    submitted on hold at user's request\n"
        "\n2 jobs: 1 idle, 1 held\n"
    )
    assert run("q", "-constraint", "Size > 1", "-af", "ProcId", "Cmd", "Nope").out == (
        "1 /bin/true undefined\n2 /bin/true undefined\n"
    )
    assert json.loads(run("q", "1.1", "--format", "json", "-af", "Size", "Nope").out) == [
        {"Size": 1.5, "Nope": None}
    ]
    assert [
        job["id"] for job in json.loads(run("q", "-constraint", "JobStatus == 5", "--format=json").out)
    ] == ["2.0"]
    assert 'Cmd = "/bin/false"\n' in run("q", "-l", "2").out
    assert "at character" in run("q", "-constraint", "1 +").err


def test_the_default_folder_is_private_and_follows_xdg(site, shunter, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(site.folder / "xdg"))
    assert shunter("submit", site.write("job.sub", f"{JOB}queue\n")).status == 0
    modes = [os.stat(site.folder / name).st_mode & 0o777 for name in ("xdg/shunter", "xdg/shunter/queue.db")]
    assert modes == [0o700, 0o600]


def test_a_folder_that_others_can_write_to_is_refused(site, submit):
    submit(f"{JOB}queue\n")
    site.state.chmod(0o777)
    assert "other users can write" in submit(f"{JOB}queue\n").err


def test_actions_report_what_they_did_and_could_not_do(site, run, submit):
    submit(f"{JOB}log = log\nqueue 4\n")
    assert run("hold", "1.1", "1.2", "1.1") == (0, "held 2 jobs: 1.1-1.2\n", "")
    assert run("release", "1.0", "1.1", "7.0", "7") == (
        1,
        "released 1 job: 1.1\n",
        "error: job 1.0 is idle, so it cannot be released\n\nerror: there is no job 7.0\n\n"
        "error: cluster 7 has no job that can be released\n",
    )
    assert json.loads(run("rm", "-constraint", "ProcId >= 2", "--format", "json").out) == {
        "removed": ["1.2", "1.3"],
        "problems": [],
    }
    assert run("q", "-af", "ProcId").out == "0\n1\n"
    assert run("q", "--all", "-af", "JobStatus").out == "1\n1\n3\n3\n"
    assert [site.events(f"1.{proc}") for proc in range(4)] == [[0], [0, 12, 13], [0, 12, 9], [0, 9]]
    assert [run("rm", *words).status for words in ([], ["1", "--all"], ["x"], ["-constraint", "false"])] == [
        2,
        2,
        2,
        1,
    ]


def test_ads_from_a_history_file_arrive_as_new_jobs(run, submit):
    past = (
        'ClusterId = 9\nProcId = 4\nCmd = "/bin/true"\nOwner = "someone else"\nJobStatus = 4\nExitCode = 1\n'
    )
    result = submit(f'{past}Managed = "ScheddDone"\n\n{past}RoutedBy = "ce"\nRoutedFromJobId = "9.4"\n')
    assert (result.out, "left out: 1" in result.err) == ("submitted 1 job: 1.0\n", True)
    values = run(
        "q", "-af", "ClusterId", "ProcId", "JobStatus", "Managed", "ExitCode", 'Owner == "someone else"'
    )
    assert values.out == "1 0 1 undefined undefined false\n"


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ("executable = missing", "missing: No such file"),
        ("executable = /etc/passwd", "`chmod +x` it"),
        ("initialdir = missing", "cannot enter"),
        ("input = missing", "cannot read"),
        ("output = missing/out", "cannot write"),
        ("log = missing/log", "cannot write"),
        ('+BatchExtraSubmitArgs = "--partition=gpu"', "its own options for sbatch"),
        ('+remote_BatchExtraSubmitArgs = "--wrap=id"', "its own options for sbatch"),
        ("container_image = docker://debian", "containers"),
        ("cron_minute = 5", "deferred starts"),
        ("log_xml = true", "XML"),
        ("transfer_input_files = osdf:///data", "cannot transfer `osdf:///data`"),
        ("should_transfer_files = yes\ntransfer_input_files = pilot.sh, missing", "missing: No such file"),
        ("should_transfer_files = yes\ntransfer_input_files = .", "scratch folder lies within it"),
        ('transfer_output_remaps = "a = osdf:///b"', "cannot transfer `osdf:///b`"),
        ('+SingularityImage = "debian.sif"', "containers"),
        ("noop_job = true", "noop_job"),
        ("this is no command", "cannot understand"),
    ],
)
def test_one_unusable_job_refuses_the_whole_file(run, submit, lines, problem):
    result = submit(f"{JOB}queue\nexecutable = /bin/false\n{lines}\nqueue\n")
    assert (result.status, result.out, run("q").out) == (2, "", "0 jobs\n")
    assert problem in result.err
    assert "job.sub:" in result.err


def test_submit_says_what_will_go_unheeded(submit):
    assert submit(f"{JOB}priority = 0\ntransfer_input_files = pilot.sh\nqueue\n").err == ""
    lines = 'priority = 5\ntransfer_input_files = /etc/passwd\ntransfer_output_remaps = "a = b"\n'
    notes = submit(f"{JOB}{lines}queue 2\n").err
    assert [notes.count(text) for text in ("ignores `priority`", "stay where they are", "no effect")] == [
        1
    ] * 3


def test_q_shows_finished_jobs_that_are_named(run, submit):
    submit(f"{JOB}queue 2\n")
    run("rm", "1.0")
    assert [run("q", *ids, "-af", "ProcId").out for ids in ([], ["1"], ["1.0"])] == ["1\n", "0\n1\n", "0\n"]
    assert run("q", "--routed").status == 2


def test_a_submission_is_limited(submit, monkeypatch):
    monkeypatch.setattr(submission, "MAX_JOBS", 5)
    assert submit(f"{JOB}queue 5\n").status == 0
    assert "limited to 5 jobs" in submit(f"{JOB}queue 2000000000\n").err


def test_submit_says_what_the_routes_will_change(site, submit):
    site.configure(SLURM)
    text = f"{JOB}+Unroutable = $(Process) == 2\nrequest_memory = 512\nrequest_cpus = 4\nqueue 3\n"
    notes = json.loads(submit(text, "-c", "site.conf", "--format", "json").out)["notes"]
    assert notes == [
        "route Here changes RequestMemory from 512 to 2000 (2 jobs)",
        "on route Here, RequestCpus is 4, but it is never passed on, so Slurm is asked for 1 (2 jobs)",
        "no route will take the job: no route matches (1 job)",
    ]


def test_the_daemon_says_it_too_since_the_first_submit_cannot(site):
    site.submit(f"{JOB}request_memory = 512\nqueue 2\n")
    site.drain()
    assert site.read("serve.log").count("route Here changes RequestMemory from 512 to 2000") == 1


def test_submit_tries_jobs_on_the_routes_last_served(site, submit):
    site.drain()
    assert submit(f"{JOB}queue\n").err == ""
    assert "from 512 to 2000" in submit(f"{JOB}request_memory = 512\nqueue\n").err
    (site.folder / "site.conf").unlink()
    result = submit(f"{JOB}queue\n")
    assert (result.status, "not tried on the routes" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("route", "place"),
    [
        ('GridResource = "batch pbs"', "`batch pbs`"),
        ('GridResource = "batch slurm me@elsewhere"', "`batch slurm me@elsewhere`"),
        ("UNIVERSE scheduler", "the scheduler universe"),
        ('GridResource = "batch slurm"', "Slurm, but `sbatch` is not on the PATH"),
    ],
)
def test_other_destinations_are_refused_at_the_start(site, route, place):
    site.environment["PATH"] = str(site.folder)
    site.configure(f"JOB_ROUTER_ROUTE_Here @=end\n{route}\n@end")
    assert f"route Here leads to {place}" in site.run("serve", "-c", "site.conf", status=2).stderr


def test_jobs_that_cannot_run_do_not_keep_until_empty_waiting(site):
    site.configure(
        "JOB_ROUTER_ROUTE_Here @=end\nREQUIREMENTS ProcId\nUNIVERSE vanilla\nSET JobUniverse 7\n@end"
    )
    site.submit_pilots(count=2)
    site.submit_pilots("universe = local")
    site.drain()
    *jobs, not_for_routers = site.jobs().values()
    assert "JOB_ROUTER_SOURCE_JOB_CONSTRAINT" in not_for_routers["reason"]
    assert "3 jobs held or waiting" in site.read("serve.log")
    assert [(job["status"], job["reason"]) for job in jobs] == [
        ("idle", "no route matches"),
        ("held", "the embedded queue cannot reach the scheduler universe"),
    ]
    assert site.run("q", "--routed", "-af", "JobUniverse").stdout == "7\n"
