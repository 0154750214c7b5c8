"""`match --pool` asks a real collector, and the pool then does what it predicted."""

import json
import subprocess

import pytest

from tests.live.bed.pools import (
    COMPLETED,
    IDLE,
    RUNNING,
    BatchPool,
    as_user,
    htcondor_version,
    user_folder,
    wait_for,
)

pytestmark = pytest.mark.shunter_only

JOB = """
executable = /bin/sleep
arguments = 600
transfer_executable = false
request_memory = 100
request_disk = 1000
"""
THREE_EACH = (
    "requirements = TARGET.PartitionableSlot && "
    '!regexp(strcat("(<", MY.User, ">.*){3}"), strcat("<", join("><", TARGET.ChildRemoteUser), ">"))'
)
GPU_INVENTORY = """#!/bin/sh
echo 'DetectedGPUs = "GPU-a, GPU-b, GPU-c"'
echo 'GPU_a = [ id = "GPU-a"; Capability = 8.0 ]'
echo 'GPU_b = [ id = "GPU-b"; Capability = 7.0 ]'
echo 'GPU_c = [ id = "GPU-c"; Capability = 8.0 ]'
"""
NEW_GPU = "request_gpus = 1\nrequire_gpus = Capability >= 8"


def run_match(pool, jobs, *flags):
    options = {"env": pool.environment, "cwd": user_folder(), "capture_output": True, "text": True}
    command = ["shunter", "match", "-", "--format", "json", *flags]
    return subprocess.run(command, input=jobs, timeout=120, check=False, **options, **as_user("alice"))


def predict(pool, commands, *flags):
    result = run_match(pool, f"{JOB}{commands}\nqueue\n", "--user", "alice@bed.test", "--pool", *flags)
    assert result.returncode in (0, 1), result.stderr
    (answer,) = json.loads(result.stdout)
    return answer


def copies(answer):
    return sum(landing["copies"] for landing in answer["copies"]["landings"])


def running(pool, ids):
    return sum(job.id in ids and job["JobStatus"] == RUNNING for job in pool.queue())


def wait_for_children(pool, count):
    def published():
        return pool.ads("condor_status", "-constraint", f"size(ChildRemoteUser) == {count}")

    wait_for(published, f"the collector to know of {count} dynamic slots")


def settle(pool):
    """Once a job of the lowest priority has run, the negotiator has been through all the others."""
    (last,) = pool.submit(f"{JOB}arguments = 0\npriority = -100\nqueue\n")
    pool.wait_for_job(last, JobStatus=COMPLETED)


def test_as_many_copies_start_as_predicted(start_pool):
    (inventory := user_folder() / "gpus.sh").write_text(GPU_INVENTORY)
    inventory.chmod(0o755)
    batch = start_pool(BatchPool(f"MACHINE_RESOURCE_GPUs =\nMACHINE_RESOURCE_INVENTORY_GPUs = {inventory}\n"))
    batch.wait_for_slots()
    limited, gpu = predict(batch, THREE_EACH), predict(batch, NEW_GPU, f"127.0.0.1:{batch.port}")
    assert (limited["verdict"], limited["matching"], copies(limited), copies(gpu)) == ("starts", 1, 3, 2)
    first = batch.submit(f"{JOB}{THREE_EACH}\nqueue 5\n")
    second = batch.submit(f"{JOB}{NEW_GPU}\nqueue 4\n", user="bob")
    wait_for(lambda: running(batch, first) >= 3 and running(batch, second) >= 2, "the jobs to start")
    wait_for_children(batch, 5)
    verdicts = [
        predict(batch, commands)["verdict"]
        for commands in (THREE_EACH, NEW_GPU, f"{NEW_GPU}\nrequest_gpus = 3")
    ]
    assert verdicts == ["busy", "busy", "never"]
    settle(batch)
    assert (running(batch, first), running(batch, second)) == (3, 2)


def test_jobs_that_match_are_refused_as_predicted(start_pool):
    pool = start_pool(BatchPool("START = TARGET.Big =!= true || MY.Cpus >= 4\n"))
    pool.wait_for_slots()
    growing = "request_memory = ifThenElse(TARGET.PartitionableSlot =?= true, 100, 5000)"
    small, grown = predict(pool, "+Big = true"), predict(pool, growing)
    assert (small["verdict"], small["matching"], grown["verdict"]) == ("claim-refused", 1, "claim-refused")

    brief = f"{JOB}arguments = 0\n"
    (job,) = pool.submit(f"{brief}{growing}\nqueue\n")
    wait_for(lambda: (pool.job(job)["NumShadowStarts"] or 0) >= 2, "a second attempt to activate")
    assert pool.job(job)["JobStatus"] != COMPLETED
    pool.run("condor_rm", job)

    (job,) = pool.submit(f"{brief}+Big = true\nqueue\n")
    pool.wait_for_log("SchedLog", rf"(?i)request was NOT accepted for claim .* {job}")
    assert pool.job(job)["JobStatus"] != COMPLETED
    pool.run("condor_rm", job)

    (change,) = small["suggestions"][0]["changes"]
    (job,) = pool.submit(f"{brief}+Big = true\n{change.split('`')[1]}\nqueue\n")
    pool.wait_for_job(job, JobStatus=COMPLETED)


def test_a_new_dynamic_slot_inherits_the_keyboards_idle_time(start_pool):
    pool = start_pool(BatchPool("START = KeyboardIdle >= 0\n"))
    pool.wait_for_slots()
    assert predict(pool, "")["verdict"] == "starts"
    (job,) = pool.submit(f"{JOB}queue\n")
    pool.wait_for_job(job, JobStatus=RUNNING)


def test_the_form_offered_for_a_start_that_tests_children_gives_one_job_a_machine(start_pool):
    pool = start_pool(BatchPool("START = !member(TARGET.User, ChildRemoteUser)\n"))
    pool.wait_for_slots()
    answer = predict(pool, "")
    assert answer["verdict"] == "claim-refused"
    (job,) = pool.submit(f"{JOB}queue\n")
    pool.wait_for_log("SchedLog", rf"(?i)request was NOT accepted for claim .* {job}")

    (change,) = answer["suggestions"][0]["changes"]
    mended = start_pool(BatchPool(f"START = {change.split('`')[3]}\n"))
    jobs = mended.submit(f"{JOB}queue 3\n")
    wait_for_children(mended, 1)
    (other,) = mended.submit(f"{JOB}arguments = 0\nqueue\n", user="bob")
    mended.wait_for_job(other, JobStatus=COMPLETED)
    wait_for(lambda: running(mended, jobs), "a job to start")
    assert running(mended, jobs) == 1


def test_the_schedd_ad_decides_for_a_scheduler_job(batch):
    # A 24.0 schedd says that it has one CPU, whatever the host has.
    commands = f"universe = scheduler\nrequest_cpus = {1 if htcondor_version().startswith('24.0.') else 2}"
    assert predict(batch, commands)["verdict"] == "starts"
    (small,) = batch.submit(f"{JOB}{commands}\nqueue\n")
    batch.wait_for_job(small, JobStatus=RUNNING)

    commands = "universe = scheduler\nrequest_cpus = 5000"
    answer = predict(batch, commands)
    assert answer["verdict"] == "never"
    assert answer["schedds"][0]["schedd"].startswith("schedd lrms@bed ")
    (idle,) = batch.submit(f"{JOB}{commands}\nqueue\n")
    assert len(answer["suggestions"]) == 3
    for fix in ("request_cpus = 1", "requirements = TARGET.Cpus >= 1", "MY.Requirements = true"):
        (fixed,) = batch.submit(f"{JOB}{commands}\n{fix}\nqueue\n")
        batch.wait_for_job(fixed, JobStatus=RUNNING)
    assert batch.job(idle)["JobStatus"] == IDLE
    queued = batch.run("condor_q", "-allusers", "-long", idle).stdout
    assert json.loads(run_match(batch, queued, "--pool").stdout)[0]["verdict"] == "never"


def test_a_draining_machine_is_busy(batch):
    (slot,) = batch.wait_for_slots()
    batch.run("condor_drain", slot["Name"])
    wait_for(lambda: batch.ads("condor_status", "-constraint", "Draining"), "the slot to drain")
    assert [predict(batch, f"request_cpus = {cpus}")["verdict"] for cpus in (16, 17)] == ["busy", "never"]


def test_a_collector_that_is_down_is_named(batch):
    batch.run("condor_off", "-daemon", "COLLECTOR")
    wait_for(lambda: not batch.pid("condor_collector"), "the collector to stop")
    result = run_match(batch, f"{JOB}queue\n", "--pool", f"127.0.0.1:{batch.port}")
    assert result.returncode == 2
    assert f"cannot query the collector at 127.0.0.1:{batch.port}" in result.stderr
