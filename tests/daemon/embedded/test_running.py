"""Jobs as local processes: what they are given, how they end, and policy."""

import json
import os
import subprocess
from pathlib import Path

from tests.daemon.embedded.site import SHUNTER, check_awkward_text_stays_text, is_alive, wait_for


def test_a_job_gets_its_arguments_environment_folder_and_files(site):
    (site.folder / "work").mkdir()
    site.write("work/in", "fed in")
    site.write("work/old.out", "an earlier run's output, which is longer than nothing\n" * 100)
    site.environment |= {"WANTED": "yes", "UNWANTED": "no"}
    site.submit("""
        executable = reporter
        initialdir = work
        input = in
        output = old.out
        error = err
        arguments = one \\"two\\" 'three
        environment = A=1;B=two words
        getenv = WANTED
        request_cpus = 2
        queue
    """)
    site.submit("""
        executable = reporter
        output = both
        error = both
        arguments = "one 'two words' ""three"" 'it''s'"
        environment = "A='x y' OMP_NUM_THREADS=9"
        queue
    """)
    site.drain()
    arguments, environment, folder, fed = json.loads(site.read("work/old.out"))
    assert (arguments, folder, fed) == (["one", '"two"', "'three"], str(site.folder / "work"), "fed in")
    shown = [environment.get(name) for name in ("A", "B", "WANTED", "UNWANTED", "OMP_NUM_THREADS")]
    assert shown == ["1", "two words", "yes", None, "2"]
    assert site.read("work/err") == "complaint\n"
    report, complaint = sorted(site.read("both").splitlines())
    arguments, environment, *_ = json.loads(report)
    assert arguments == ["one", "two words", '"three"', "it's"]
    assert (environment["A"], environment["OMP_NUM_THREADS"], complaint) == ("x y", "9", "complaint")


def test_awkward_text_stays_text(site):
    check_awkward_text_stays_text(site)


def test_exit_codes_signals_and_on_exit_policy(site):
    site.write("script", '#!/bin/sh\necho "$1 $$" >>starts\neval "$2"\n')
    cases = {
        "exit 3": "",
        "exit 137": "",
        "kill -9 $$": "",
        "kill -PIPE $$": "",
        "exit 1": "max_retries = 2",
        "exit 2": 'on_exit_hold = ExitCode == 2\non_exit_hold_reason = "two"\non_exit_hold_subcode = 7',
        "exit 4": "on_exit_remove = Unknown\non_exit_hold = Unknown",
    }
    for at, (action, lines) in enumerate(cases.items()):
        site.submit(f"executable = script\narguments = \"{at} '{action}'\"\nlog = log\n{lines}\nqueue\n")
    site.drain()
    endings = [(job["status"], job["exit_code"], job["exit_signal"]) for job in site.jobs().values()]
    assert [ending[1:] for ending in endings[:4]] == [(3, None), (137, None), (None, 9), (None, 13)]
    assert [ending[:2] for ending in endings[4:]] == [("completed", 1), ("held", 2), ("completed", 4)]
    assert sorted(case for case, _ in site.starts()) == list("012344456")
    assert site.events("5.0") == [0, 1, 4, 1, 4, 1, 5]
    assert site.events("6.0") == [0, 1, 12]
    held = site.ad("6.0")
    assert (held["HoldReason"], held["HoldReasonCode"], held["HoldReasonSubCode"]) == ("two", 3, 7)
    assert "Abnormal termination (signal 9)" in site.read("log")


def test_a_job_that_cannot_start_is_held_and_runs_once_repaired(site):
    site.write("finish", "0")
    pilot = {"Cmd": "pilot.sh"}
    ads = [{"Cmd": "later"}, pilot | {"Iwd": "/no/such"}, pilot | {"In": "no"}, pilot | {"Err": "no/err"}]
    site.submit(json.dumps([*ads, pilot | {"RequestCpus": 5}, pilot | {"Arguments": "'open"}]))
    site.drain()
    codes = site.run("q", "-af", "JobStatus", "HoldReasonCode", "HoldReasonSubCode").stdout
    assert codes.splitlines() == ["5 6 2", "5 14 2", "5 8 2", "5 7 2", "5 6 0", "5 6 0"]
    assert site.jobs()["1.0"]["reason"] == f"cannot execute {site.folder}/later: No such file or directory"
    assert site.jobs()["1.4"]["reason"] == "it asks for 5 cores, and this machine offers 4"
    site.write("later", "#!/bin/sh\nexit 6\n")
    site.run("release", "1.0")
    site.drain()
    assert site.jobs()["1.0"]["exit_code"] == 6
    assert site.starts() == []


def test_jobs_keep_within_the_cores_and_say_why_they_wait(site):
    site.configure("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 3")
    site.submit_pilots("request_cpus = 2", 4)
    site.serve()
    site.wait_for_job("1.0", "running")
    site.wait_for_job("1.1", "running")
    reasons = [job["reason"] for job in site.jobs().values()]
    assert reasons == ["", "", "waiting for a free core", "route Here is at MaxJobs"]
    assert dict(site.starts(2)) == {job: site.jobs()[job]["batch_id"] for job in ("1.0", "1.1")}
    site.write("finish", "0")
    site.wait_for_job("1.3", "completed")


def test_hold_stops_a_job_release_restarts_it_and_rm_ends_it(site):
    (job,) = site.submit_pilots()
    site.serve()
    site.wait_for_job(job, "running")
    first = site.starts(1)[0][1]
    assert site.run("hold", job, "--reason", "wrong\ninput").stdout == "held 1 job: 1.0\n"
    assert site.jobs()[job]["reason"] == "wrong input"
    site.run("release", job)
    second = site.starts(2)[1][1]
    assert not is_alive(first)
    site.wait_for_job(job, "running")
    site.run("rm", job)
    wait_for(lambda: not is_alive(second), "the job to end")
    wait_for(lambda: site.run("q").stdout == "0 jobs\n", "the job to leave the queue")
    assert site.events(job) == [0, 1, 4, 12, 13, 1, 4, 9]
    wait_for(lambda: not os.listdir(site.state / "runs"), "the run files to go")


def test_removal_sends_the_kill_signal_then_kills_the_job_and_its_children(site):
    waiting = "sleep 300 &\necho $! $$ >>starts\nwhile [ -e $0 ]; do sleep 0.1; done"
    # Two jobs, so that no outcome depends on how soon a signal is handled.
    for name, trap, grace in ("willing", "echo asked >asked; exit", 600), ("stubborn", "", 1):
        site.write(name, f"#!/bin/sh\ntrap '{trap}' USR1\n{waiting}\n")
        site.submit(f"executable = {name}\nkill_sig = SIGUSR1\njob_max_vacate_time = {grace}\nqueue\n")
    site.serve()
    pids = [pid for pair in site.starts(2) for pid in pair]
    site.run("rm", "--all")
    wait_for(lambda: not any(map(is_alive, pids)), "the jobs and their children to end")
    assert site.read("asked") == "asked\n"


def test_periodic_policy(site):
    site.configure("PERIODIC_EXPR_INTERVAL = 1\nNUM_CPUS = 8\nSYSTEM_PERIODIC_REMOVE = Unwanted")
    site.submit_pilots("periodic_remove = JobStatus == 2")
    site.submit_pilots('periodic_hold = JobStatus == 2\nperiodic_hold_reason = "enough"')
    site.submit_pilots("periodic_hold = JobStatus == 2\nperiodic_release = NumHolds < 2")
    site.submit_pilots("hold = true\n+Unwanted = true")
    site.submit_pilots("allowed_execute_duration = 1")
    site.submit_pilots("periodic_release = true")
    site.run("hold", "6")
    site.submit("executable = /bin/false\non_exit_hold = NumJobStarts < 2\nperiodic_release = true\nqueue\n")
    site.serve()
    wait_for(lambda: site.events("3.0") == [0, 1, 4, 12, 13, 1, 4, 12], "a second hold")
    for job, status in ("1.0", "removed"), ("4.0", "removed"), ("5.0", "held"), ("7.0", "completed"):
        site.wait_for_job(job, status)
    assert site.wait_for_job("2.0", "held")["reason"] == "enough"
    assert site.ad("7.0")["NumJobStarts"] == 2
    assert site.events("6.0") == [0, 12]
    wait_for(lambda: not any(is_alive(pid) for _, pid in site.starts()), "every process to end")


def test_the_demo_runs_jobs_and_leaves_nothing_behind(tmp_path):
    environment = {"PATH": f"{Path(SHUNTER).parent}:{os.defpath}", "HOME": tmp_path, "TMPDIR": tmp_path}
    demo = Path(__file__).parents[3] / "examples/demo.sh"
    done = subprocess.run(
        ["sh", demo], env=environment, capture_output=True, text=True, timeout=120, check=True
    )
    assert "3 jobs: 3 completed" in done.stdout
    assert "hello from job 1.2" in done.stdout
    assert not list(tmp_path.iterdir())
