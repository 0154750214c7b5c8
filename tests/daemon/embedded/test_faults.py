"""Whatever happens to the daemon, the machine or the disk, no accepted job is lost and none runs twice."""

import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.daemon.embedded.site import check_kills_double_and_lose_nothing, is_alive, wait_for

# Runs a command that is killed on entering or on leaving a function.
DYING = """
import os, pkgutil, sys
from shunter.cli.main import main
place, name, moment, *command = sys.argv[1:]
owner = pkgutil.resolve_name(place)
function = getattr(owner, name)
def dying(*arguments, **options):
    if moment == "after":
        function(*arguments, **options)
    os.kill(os.getpid(), 9)
setattr(owner, name, dying)
main(command)
"""


def serve_until_killed(site, moment):
    serve = ["serve", "--state", site.state, "-c", "site.conf", "--until-empty"]
    command = [sys.executable, "-c", DYING, *moment.split(), *serve]
    assert subprocess.run(command, cwd=site.folder, timeout=120).returncode == -signal.SIGKILL


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_kills_at_random_moments(site):
    """The live tests do this fifty times."""
    check_kills_double_and_lose_nothing(site, kills=5, jobs_a_kill=2, longest_life=0.12)


@pytest.mark.parametrize(
    "moment",
    [
        "shunter.daemon.embedded.store:Store put after",
        "subprocess Popen before",
        "subprocess Popen after",
        "shunter.daemon.embedded.states started after",
        "shunter.daemon.embedded.states completed after",
        "shunter.daemon.runners.local:LocalRunner forget before",
        "shunter.daemon.embedded.userlog _append before",
        "shunter.daemon.embedded.userlog _append after",
    ],
)
def test_a_kill_at_each_delicate_moment(site, moment):
    site.write("finish", "3")
    (job,) = site.submit_pilots()
    serve_until_killed(site, moment)
    site.drain()
    assert (len(site.starts()), site.jobs()[job]["exit_code"], site.events(job)) == (1, 3, [0, 1, 5])


def test_a_job_whose_end_is_on_disk_cannot_be_held_and_so_run_again(site):
    site.write("finish", "0")
    (job,) = site.submit_pilots()
    serve_until_killed(site, "shunter.daemon.embedded.states without_copy before")
    assert "is completed, so it cannot be held" in site.run("hold", job, status=1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_running_jobs_outlive_the_daemon_and_are_found_again(site, stop):
    site.submit_pilots(count=2)
    daemon = site.serve()
    pids = dict(site.starts(2))
    os.killpg(daemon.pid, stop)
    assert daemon.wait(120) == (0 if stop == signal.SIGINT else -stop)
    os.kill(int(pids["1.0"]), signal.SIGUSR2)
    wait_for(lambda: not is_alive(pids["1.0"]), "one job to end while no daemon runs")
    site.serve()
    assert site.wait_for_job("1.0", "completed")["exit_signal"] == signal.SIGUSR2
    assert site.wait_for_job("1.1", "running")["batch_id"] == pids["1.1"]
    site.write("finish", "5")
    assert site.wait_for_job("1.1", "completed")["exit_code"] == 5
    assert len(site.starts()) == 2


def test_a_job_cut_off_by_a_reboot_is_held_even_if_its_process_id_is_in_use_again(site):
    held, removed = site.submit_pilots(count=2)
    daemon = site.serve()
    pids = [pid for _, pid in site.starts(2)]
    site.wait_for_job(held, "running")
    site.wait_for_job(removed, "running")
    daemon.kill()
    for pid in pids:
        os.kill(parent_of(pid), signal.SIGKILL)
        wait_for(lambda pid=pid: not is_alive(pid), "the job to die with its starter")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        for path in (site.state / "runs").iterdir():
            record = json.dumps({"began": 1, "pid": bystander.pid}).encode()
            path.write_bytes(b" " + record.ljust(511) + path.read_bytes()[512:])
        site.run("rm", removed)
        site.drain()
        assert bystander.poll() is None
    assert "the machine restarted" in site.jobs()[held]["reason"]
    assert len(site.starts()) == 2
    site.write("finish", "0")
    site.run("release", held)
    site.drain()
    assert [job["status"] for job in site.jobs().values()] == ["completed", "removed"]


def test_a_job_removed_while_no_daemon_runs_never_starts(site):
    site.submit_pilots("request_cpus = 4", 2)
    daemon = site.serve()
    site.wait_for_job("1.0", "running")
    site.starts(1)
    daemon.kill()
    daemon.wait()
    assert "is not running" in site.run("rm", "1.1").stderr
    site.write("finish", "0")
    site.drain()
    assert [job for job, _ in site.starts()] == ["1.0"]


def test_a_second_daemon_is_refused_and_so_is_a_new_name(site):
    site.submit_pilots()
    daemon = site.serve()
    site.wait_for_job("1.0", "running")
    assert "another `shunter serve` is running" in site.run("serve", "-c", "site.conf", status=2).stderr
    daemon.terminate()
    daemon.wait(120)
    site.configure("JOB_ROUTER_NAME = other")
    assert "a router named `htcondor-ce`" in site.run("serve", "-c", "site.conf", status=2).stderr


def test_concurrent_submits_to_a_new_queue_all_arrive(site):
    site.write("finish", "0")
    site.serve()
    with ThreadPoolExecutor(8) as pool:
        ids = [job for batch in pool.map(lambda _: site.submit_pilots(count=2), range(8)) for job in batch]
    assert len(set(ids)) == 16
    site.wait_for_log(": finished", 16)
    assert sorted(job for job, _ in site.starts()) == sorted(site.jobs()) == sorted(ids)


def test_a_submission_that_does_not_fit_on_the_disk_is_refused_whole(site):
    accepted = site.submit_pilots(count=2)
    limit = file_size_limit((site.state / "queue.db").stat().st_size + 8192)
    refused = site.run("submit", "-", input="executable = pilot.sh\nqueue 2000\n", status=2, preexec_fn=limit)
    assert (refused.stdout, "cannot use the queue" in refused.stderr) == ("", True)
    assert list(site.jobs()) == accepted


def test_the_daemon_waits_for_room_on_the_disk(site):
    ids = site.submit_pilots("request_cpus = 2", 3)
    with site.serve(stderr=subprocess.PIPE, text=True) as daemon:
        try:
            site.starts(2)
            resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            site.write("finish", "4")
            assert any("cannot use the queue" in line for line in daemon.stderr)
            resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert [site.wait_for_job(job, "completed")["exit_code"] for job in ids] == [4, 4, 4]
            wait_for(lambda: all(site.events(job) == [0, 1, 5] for job in ids), "the user log")
        finally:
            daemon.kill()
    assert sorted(job for job, _ in site.starts()) == ids


@pytest.mark.parametrize("has_queue", [True, False])
def test_a_daemon_that_starts_on_a_full_disk_waits_for_room(site, has_queue):
    site.write("finish", "4")
    ids = site.submit_pilots() if has_queue else []
    with site.serve(stderr=subprocess.PIPE, text=True, preexec_fn=file_size_limit(0)) as daemon:
        try:
            assert any("cannot use the queue" in line for line in daemon.stderr)
            resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert any("ready" in line for line in daemon.stderr)
            for job in ids + site.submit_pilots():
                site.wait_for_job(job, "completed")
        finally:
            daemon.kill()
