"""With any number of processes, a command prints the same."""

import gzip
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from bench import workload
from shunter.classad.formats import chunks, stream
from shunter.jobs import JobReader
from shunter.parallel import JobPool

COUNT = 240
SITE = (
    workload.site(8)
    + "JOB_ROUTER_ROUTE_Other @=end\nREQUIREMENTS ClusterId % 7\nSET Odd $(MY.xcount)\n@end\n"
)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 1 << 14)
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 1 << 15)


@pytest.fixture
def history(write):
    """Pilots, among which are unreadable ads and routed copies."""
    pilots = list(workload.pilots(COUNT))
    pilots[100::50] = (f"Bad = (\n{pilot}" for pilot in pilots[100::50])
    pilots[110::50] = (
        f'RoutedBy = "htcondor-ce"\nRoutedFromJobId = "1.0"\n{each}' for each in pilots[110::50]
    )
    write("site.conf", SITE)
    return write("jobs.ads", "".join(pilots))


def mapped(function, path, processes=2):
    with JobPool(function, JobReader(), processes) as pool:
        return list(pool.map([path]))


def assert_alike(shunter, *arguments):
    alone = shunter(*arguments, "--processes", 1)
    assert shunter(*arguments, "--processes", 3) == alone
    return alone


@pytest.mark.parametrize("options", [[], ["--format", "json"], ["--by", "Owner"]])
def test_route(shunter, history, options):
    status, out, err = assert_alike(shunter, "route", "-c", "site.conf", history, history, *options)
    assert status == 2
    assert "6 unreadable, 6 skipped" in out + err


@pytest.mark.parametrize("statement", ["", "EVALSET Draw random(3)"])
def test_diff(shunter, write, history, statement):
    late = f"REQUIREMENTS ClusterId > 150\nGridResource = batch slurm\ndefault_queue = late\n{statement}"
    write("new.conf", f'{SITE}JOB_ROUTER_ROUTE_Group1 @=end\n{late}\n@end\nCONDORCE_PILOT_JOB_ENV = "A=1"\n')
    result = assert_alike(
        shunter, "diff", "--old", "site.conf", "--new", "new.conf", history, "--format=json"
    )
    found = json.loads(result.out)
    assert (found["unreadable"], found["skipped"], bool(found["directives"])) == (3, 3, True)
    assert any(float(each["examples"][0]["job"]) > 150 for each in found["routes"])


def test_check(shunter, write):
    pilots = list(workload.pilots(COUNT))
    pilots[200] = 'ClusterId = 201\nJobUniverse = 5\nOwner = "a"\nWantWholeNode = "yes"\n\n'
    site = (
        workload.site(4)
        .replace("TargetUniverse = 9", "TargetUniverse = 5")
        .replace('"vo00"', '"vo00" && ClusterId > 0')
    )
    arguments = ["check", "-c", write("site.conf", site), "--notes", "--jobs"]
    result = assert_alike(shunter, *arguments, write("jobs.ads", "".join(pilots)))
    assert "job 201.0" in result.out
    pilots[180] = "Bad = (\n\n"
    assert assert_alike(shunter, *arguments, write("jobs.ads", "".join(pilots))).status == 2


def test_round_robin(shunter, write, history):
    write("site.conf", SITE + "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\n")
    assert_alike(shunter, "route", "-c", "site.conf", history)


def test_jobs_with_no_id_are_numbered_through_the_whole_input(shunter, write, history):
    pilots = list(workload.pilots(COUNT))
    pilots[150::9] = (pilot.replace("\nClusterId", "\nOther") for pilot in pilots[150::9])
    result = assert_alike(shunter, "route", "-c", "site.conf", history, write("bare.ads", "".join(pilots)))
    assert f'RoutedFromJobId = "{COUNT + 151}.0"' in result.out


def test_a_truncated_archive(shunter, tmp_path, history):
    (tmp_path / "jobs.gz").write_bytes(gzip.compress((tmp_path / history).read_bytes())[:-3000])
    assert "is cut off" in assert_alike(shunter, "route", "-c", "site.conf", "jobs.gz").err


def test_workers_share_the_jobs_and_each_job_can_be_had_again(history):
    results = mapped(lambda job: (job.label, os.getpid()), history)
    assert len(results) == COUNT
    assert len({pid for (_, pid), _ in results}) > 1
    assert all(job().label == label if job else pid == os.getpid() for (label, pid), job in results)


def test_a_small_input_starts_no_process(write):
    small = write("small.ads", "".join(workload.pilots(30)))
    assert {pid for pid, _ in mapped(lambda _: os.getpid(), small)} == {os.getpid()}


def test_no_job_is_lost_when_a_worker_is_killed(history):
    parent = os.getpid()

    def label(job):
        if job.label == "130.0" and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return job.label

    labels = [[result for result, _ in mapped(label, history, n)] for n in (1, 2)]
    assert labels[0] == labels[1]


def interrupt_during_shutdown(job):
    if job.label == "130.0":
        time.sleep(0.5)
        os.kill(multiprocessing.parent_process().pid, signal.SIGINT)
        time.sleep(0.5)
    return job.label


def test_ctrl_c_while_a_generator_closes_its_pool_raises_nothing(history):
    def labels():
        with JobPool(interrupt_during_shutdown, JobReader(), 2) as pool:
            yield from (label for label, _ in pool.map([str(history)]))

    generator = labels()
    assert "124.0" in generator
    try:
        generator.close()
    except KeyboardInterrupt:
        pytest.fail("in a finalizer, this prints a traceback")


def test_ctrl_c_while_the_pool_shuts_down_leaves_no_worker_or_open_file(history):
    descriptors = len(os.listdir("/proc/self/fd"))
    # The kernel may deliver the signal to any thread, such as that of a progress bar.
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), JobPool(interrupt_during_shutdown, JobReader(), 2) as pool:
        next(label for label, _ in pool.map([str(history)]) if label == "124.0")
    done.set()
    left = multiprocessing.active_children()
    for worker in left:
        worker.kill()
    assert not left
    assert len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.mark.parametrize(
    ("kill", "number", "status"), [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)]
)
def test_no_worker_outlives_the_command(write, kill, number, status):
    jobs = write("jobs.ads", "".join(workload.pilots(100)) * 50)
    command = [
        sys.executable,
        "-m",
        "shunter",
        "route",
        "-c",
        write("site.conf", workload.site(2)),
        "--processes=2",
        jobs,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        process.stdout.read(12 << 20)
        kill(process.pid, number)
        # The pipes close only when every worker has gone.
        _, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (status, b"")
