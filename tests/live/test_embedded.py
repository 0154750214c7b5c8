"""The embedded queue, as an ordinary user, on a real Slurm and beside a real HTCondor."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.daemon.embedded.site import (
    LOCAL,
    Site,
    check_awkward_text_stays_text,
    check_kills_double_and_lose_nothing,
    is_alive,
    wait_for,
)
from tests.daemon.embedded.transfers import check_transfers, prepare_transfers
from tests.live.bed.pools import COMPLETED, HELD, as_user, user_folder
from tests.live.private_slurm import PrivateSlurm
from tests.live.sites import routes

pytestmark = pytest.mark.shunter_only

SLURM = "JOB_ROUTER_POLLING_PERIOD = 1\n" + routes(
    Extra='REQUIREMENTS isString(Extra)\nGridResource = "batch slurm"\nEVALSET BatchExtraSubmitArgs Extra',
    Gpu='REQUIREMENTS RequestGpus >= 1\nGridResource = "batch slurm"\ndefault_queue = gpu',
    Cpu='GridResource = "batch slurm"\ndefault_queue = cpu',
)
# Stands in front of the real sbatch, and misbehaves on the first call.
WRAPPER = """\
#!/bin/sh
pause() {{ echo $$ >{folder}/paused; until [ -e {folder}/resume ]; do sleep 0.1; done; }}
mkdir {folder}/called 2>/dev/null || exec /usr/bin/sbatch "$@"
{first_call}
"""


@pytest.fixture
def start_site():
    with contextlib.ExitStack() as stack:

        def start(settings=SLURM, slurm=None):
            site = stack.enter_context(Site(user_folder("alice"), settings, **as_user("alice")))
            site.environment |= {"SLURM_CONF": str(slurm.config)} if slurm else {}
            return site

        yield start


@pytest.fixture
def site(start_site):
    return start_site()


def slurm_jobs(site, *fields):
    """Every job that Slurm has had from this site."""
    listing = [
        "squeue",
        "--noheader",
        "--states=all",
        "--Format=" + ",".join(f"{f}:|" for f in ("WorkDir", *fields)),
    ]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    return sorted(line.split("|")[1:-1] for line in lines if line.startswith(f"{site.folder}|"))


def test_a_gpu_job_runs_in_its_partition_and_its_exit_code_comes_back(site):
    site.environment |= {"SBATCH_PARTITION": "cpu", "SBATCH_ARRAY_INX": "1-3", "SQUEUE_PARTITION": "none"}
    site.write(
        "job",
        '#!/bin/sh\necho "$(id -un) $SLURM_JOB_PARTITION $SLURM_GPUS_ON_NODE $SLURM_MEM_PER_NODE"\nexit 3\n',
    )
    site.submit("""
        executable = job
        output = out
        log = log
        request_gpus = 1
        +maxMemory = 6000 * 1.1
        +maxWallTime = 2.5
        +xcount = 2
        queue
    """)
    site.drain()
    job = site.jobs()["1.0"]
    assert (job["status"], job["route"], job["exit_code"], site.events("1.0")) == (
        "completed",
        "Gpu",
        3,
        [0, 1, 5],
    )
    assert site.read("out") == "alice gpu 1 6600\n"
    assert slurm_jobs(site, "JobID", "TimeLimit", "NumTasks") == [[job["batch_id"], "3:00", "2"]]


def test_awkward_text_stays_text(site):
    assert check_awkward_text_stays_text(site)["SLURM_JOB_PARTITION"] == "cpu"


@pytest.mark.parametrize("runner", ["slurm", "htcondor"])
def test_files_are_transferred_as_by_htcondor(site, runner, request):
    texts = prepare_transfers(site)
    subprocess.run(["chown", "-R", "alice", site.folder], check=True)
    if runner == "slurm":
        for text in texts:
            site.submit(text)
        site.drain()
    else:
        batch = request.getfixturevalue("batch")
        for job in [batch.submit(text, folder=site.folder)[0] for text in texts]:
            batch.wait_for_job(job, JobStatus=COMPLETED)
    check_transfers(site)


def test_a_limit_on_queued_jobs_shows_in_q_and_hides_no_ending(start_site):
    with PrivateSlurm() as slurm:
        site = start_site(slurm=slurm)
        (first,) = site.submit_pilots()
        daemon = site.serve()
        site.wait_for_job(first, "running")
        daemon.kill()
        site.write("finish", "0")
        slurm.wait_until_forgotten()
        site.write("sbatch", "#!/bin/sh\necho 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2\nexit 1\n")
        site.write("sacct", "#!/bin/sh\necho 'accounting is down' >&2\nexit 1\n")
        site.environment["PATH"] = f"{site.folder}:{site.environment['PATH']}"
        (second,) = site.submit_pilots()
        site.serve()
        wait_for(lambda: "QOSMaxSubmitJob" in site.jobs()[second]["reason"], "the limit to be shown")
        (site.folder / "sacct").unlink()
        assert "has forgotten" in site.wait_for_job(first, "held")["reason"]
        (site.folder / "sbatch").unlink()
        site.wait_for_job(second, "completed")


def test_a_job_that_no_node_fits_is_held_and_holds_up_no_other(site):
    site.write("finish", "0")
    requests = "request_gpus = 9", "+maxMemory = 999999999", "+xcount = 400"
    impossible = [site.submit_pilots(request)[0] for request in requests]
    site.serve()
    for job in impossible:
        assert "Slurm refused the job" in site.wait_for_job(job, "held")["reason"]
    site.wait_for_job(site.submit_pilots()[0], "completed")
    assert slurm_jobs(site, "State") == [["CANCELLED"]] * 3 + [["COMPLETED"]]


def test_a_job_that_cannot_be_released_holds_up_no_other(site):
    site.write("scontrol", "#!/bin/sh\necho 'Access/permission denied' >&2\nexit 1\n")
    site.environment["PATH"] = f"{site.folder}:{site.environment['PATH']}"
    _, removed = site.submit_pilots(count=2)
    site.serve()
    site.wait_for_log("permission denied")
    site.run("rm", removed)
    site.submit_pilots()
    expected = [["CANCELLED"], ["PENDING"], ["PENDING"]]
    wait_for(lambda: slurm_jobs(site, "State") == expected, "a removal and a submission")
    site.write("finish", "0")
    (site.folder / "scontrol").unlink()
    site.wait_for_job("2.0", "completed")


def test_what_slurm_refuses_is_held_and_no_name_adds_a_directive(site):
    site.write("finish", "0")
    queues = [
        "nope",
        "cpu --exclusive",
        "cpu\n#SBATCH -p gpu",
        "$(touch pwned)",
        "--partition=gpu",
        "cpu@other",
    ]
    extras = ["--wrap='touch pwned'", "--comment='a $(touch pwned)' -c 2"]
    ads = [*({"BatchQueue": name} for name in queues), *({"Extra": extra} for extra in extras)]
    site.submit(json.dumps([{"Cmd": "pilot.sh", **ad} for ad in ads]))
    site.drain()
    reasons = [job["reason"] for job in site.jobs().values()]
    assert ["Invalid partition name specified" in reason for reason in reasons[:5]] == [True] * 5
    assert ("another cluster" in reasons[5], "not a request for resources" in reasons[6]) == (True, True)
    assert slurm_jobs(site, "Comment", "cpus-per-task", "State") == [["a $(touch pwned)", "2", "COMPLETED"]]
    assert not (site.folder / "pwned").exists()


def test_hold_release_and_rm_reach_slurm_and_scancel_holds(site):
    held, removed, cancelled = site.submit_pilots(count=3)
    (pending,) = site.submit_pilots('+Extra = "--exclusive"')
    site.serve()
    pids = dict(site.starts(3))
    batch_id = [site.wait_for_job(job, "running")["batch_id"] for job in (held, removed, cancelled)][-1]
    wait_for(lambda: site.jobs()[pending]["reason"].startswith("pending in Slurm: "), "Slurm's reason")
    site.run("rm", pending)
    wait_for(lambda: ["CANCELLED"] in slurm_jobs(site, "State"), "the pending job to be cancelled")
    site.run("rm", removed)
    site.run("hold", held)
    subprocess.run(["scancel", batch_id], check=True)
    assert "it was cancelled" in site.wait_for_job(cancelled, "held")["reason"]
    wait_for(lambda: not any(map(is_alive, pids.values())), "the jobs to end")
    site.write("finish", "0")
    site.run("release", held)
    site.wait_for_job(held, "completed")
    assert sorted(job for job, _ in site.starts()) == [held, held, removed, cancelled]
    wait_for(lambda: site.events(held) == [0, 1, 4, 12, 13, 1, 5], "the user log")


def test_policy_does_not_judge_a_job_that_ended_while_no_daemon_ran(start_site):
    site = start_site(f"{SLURM}PERIODIC_EXPR_INTERVAL = 0\n")
    (job,) = site.submit_pilots("periodic_hold = JobStatus == 2")
    daemon = site.serve()
    site.wait_for_job(job, "running")
    daemon.kill()
    site.write("finish", "0")
    wait_for(lambda: slurm_jobs(site, "State") == [["COMPLETED"]], "the job to end")
    site.configure("PERIODIC_EXPR_INTERVAL = 60")
    site.drain()
    assert site.jobs()[job]["status"] == "completed"


def test_a_job_whose_files_the_node_cannot_reach_is_held(site):
    site.submit("executable = /not/on/the/node\ntransfer_executable = false\nqueue\n")
    site.drain()
    assert "could not start on bed" in site.jobs()["1.0"]["reason"]


@pytest.mark.parametrize(("settings", "longest_life"), [(LOCAL, 0.15), (SLURM, 0.8)], ids=["local", "slurm"])
def test_fifty_kills(start_site, settings, longest_life):
    check_kills_double_and_lose_nothing(start_site(settings), 50, 2, longest_life)


@pytest.mark.parametrize(
    ("first_call", "kill_sbatch"),
    [
        ('pause; /usr/bin/sbatch "$@"', False),
        ('/usr/bin/sbatch "$@"; pause', False),
        ('/usr/bin/sbatch "$@"; pause', True),
        ("pause", True),
    ],
    ids=["in flight", "before the commit", "killed after submitting", "killed before submitting"],
)
def test_a_kill_around_sbatch(site, first_call, kill_sbatch):
    site.write("sbatch", WRAPPER.format(folder=site.folder, first_call=first_call))
    site.environment["PATH"] = f"{site.folder}:{site.environment['PATH']}"
    site.write("finish", "3")
    (job,) = site.submit_pilots()
    daemon = site.serve()
    sbatch = int(wait_for(lambda: site.read("paused"), "sbatch to be called"))
    daemon.kill()
    daemon.wait()
    if kill_sbatch:
        os.killpg(sbatch, signal.SIGKILL)
    successor = site.serve("--until-empty")
    site.wait_for_log("ready", 2)
    site.write("resume", "")
    assert successor.wait(120) == 0
    assert (len(site.starts()), site.jobs()[job]["exit_code"]) == (1, 3)
    assert slurm_jobs(site, "State") == [["FAILED"]]


def test_a_submission_that_times_out_and_lands_late_never_runs(site):
    late = f'cat >{site.folder}/script; (pause; /usr/bin/sbatch "$@" <{site.folder}/script) >/dev/null 2>&1'
    closing = " ".join(f"{number}>&-" for number in range(3, 10))
    failure = "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2"
    site.write(
        "sbatch", WRAPPER.format(folder=site.folder, first_call=f"{late} {closing} &\n{failure}; exit 1")
    )
    site.environment["PATH"] = f"{site.folder}:{site.environment['PATH']}"
    (job,) = site.submit_pilots()
    site.serve()
    site.wait_for_job(job, "running")
    site.write("resume", "")
    wait_for(
        lambda: slurm_jobs(site, "State") == [["CANCELLED"], ["RUNNING"]], "the late job to be cancelled"
    )
    assert len(site.starts(1)) == 1


def test_without_accounting_a_failed_poll_changes_nothing_and_a_forgotten_job_is_held(start_site):
    with PrivateSlurm() as slurm:
        site = start_site(slurm=slurm)
        (job,) = site.submit_pilots()
        daemon = site.serve()
        running = site.wait_for_job(job, "running")
        slurm.stop("slurmctld")
        site.wait_for_log("Unable to contact slurm controller")
        assert site.jobs() == {job: running}
        os.killpg(daemon.pid, signal.SIGINT)
        assert daemon.wait(120) == 0
        slurm.start("slurmctld", "-D")
        assert is_alive(site.starts(1)[0][1])
        site.write("finish", "3")
        slurm.wait_until_forgotten()
        site.drain()
        assert (
            "no accounting record of its end, so how the job ended is unknown" in site.jobs()[job]["reason"]
        )
        assert len(site.starts()) == 1


def test_accounting_says_how_forgotten_jobs_ended(start_site):
    with PrivateSlurm(accounting=True) as slurm:
        site = start_site(slurm=slurm)
        failed, cancelled = site.submit_pilots(count=2)
        daemon = site.serve()
        site.starts(2)
        daemon.kill()
        running = slurm.run("squeue", "--noheader", "--sort=i", "--format=%i").stdout.split()
        slurm.run("scancel", running[1])
        wait_for(lambda: "CANCELLED" in slurm.run("sacct", "--jobs", running[1]).stdout, "the cancellation")
        site.write("finish", "3")
        slurm.wait_until_forgotten()
        ended = int(time.time())
        slurm.stop("slurmdbd")
        site.serve()
        site.wait_for_log("sacct")
        assert {job["status"] for job in site.jobs().values()} <= {"idle", "running"}
        slurm.start_accounting()
        assert site.wait_for_job(failed, "completed")["exit_code"] == 3
        assert "cancel" in site.wait_for_job(cancelled, "held")["reason"]
        assert len(site.starts()) == 2
        assert site.ad(failed)["QDate"] <= site.ad(failed)["CompletionDate"] <= ended


def test_an_accounting_record_of_another_job_with_the_same_id_is_ignored(start_site):
    """Slurm takes long to reuse an id or to enforce a time limit, so a script gives this answer."""
    with PrivateSlurm() as slurm:
        site = start_site(slurm=slurm)
        site.write("sacct", f"#!/bin/sh\ncat {site.folder}/accounts\n")
        site.environment["PATH"] = f"{site.folder}:{site.environment['PATH']}"
        ids = site.submit_pilots(count=2)
        daemon = site.serve()
        site.starts(2)
        daemon.kill()
        names = slurm.run("squeue", "--noheader", "--sort=i", "--format=%i|%j").stdout.split()
        site.write("finish", "3")
        slurm.wait_until_forgotten()
        records = [f"{names[0]}|TIMEOUT|0:0", f"{names[1]}x|COMPLETED|0:0"]
        site.write("accounts", "".join(f"{record}|1000|1060|bed|1|None\n" for record in records))
        site.serve()
        assert "time limit" in site.wait_for_job(ids[0], "held")["reason"]
        assert site.jobs()[ids[1]]["status"] in ("idle", "running")


def fill(folder):
    with pytest.raises(OSError, match="No space"):
        (folder / "filler").write_bytes(bytes(2 << 20))


@pytest.mark.parametrize("settings", [LOCAL, SLURM], ids=["local", "slurm"])
def test_a_full_disk_loses_no_accepted_job(start_site, settings):
    site = start_site(settings)
    site.state.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m,mode=700,uid=alice", "tmpfs", site.state], check=True
    )
    ids = site.submit_pilots("+xcount = 2", 3)
    daemon = site.serve("--until-empty")
    site.wait_for_log(": running", 2 if settings == LOCAL else 3)
    fill(site.state)
    refused = site.run("submit", "-", input="executable = pilot.sh\nqueue 500\n", status=2)
    assert "disk is full" in refused.stderr
    # Again, in case the daemon's journal had some of the room the first time.
    fill(site.state)
    site.write("finish", "3")
    site.wait_for_log("disk is full")
    assert list(site.jobs()) == ids
    (site.state / "filler").unlink()
    assert daemon.wait(120) == 0
    assert [job["exit_code"] for job in site.jobs().values()] == [3, 3, 3]
    assert sorted(job for job, _ in site.starts()) == ids


SHOW = (
    '#!/bin/sh\nprintf "[%s]" "$@" "$A" "$B" "$WANTED" "$UNWANTED" "$(basename "$PWD")"\ncat\necho err >&2\n'
)
CASES = [
    'arguments = one \\"two\\" \'three\nenvironment = A=1;B=two words\ninput = in',
    "arguments = \"one 'two words' \"\"three\"\" 'it''s' ''\"\nenvironment = \"A='x y' B=\"",
    "getenv = WANTED\nerror = $(name).out",
    "executable = /bin/sh\narguments = \"-c 'exit 200'\"",
    "executable = /bin/sh\narguments = \"-c 'kill -TERM $$'\"",
    "executable = /bin/sh\narguments = \"-c 'echo again; exit 1'\"\nmax_retries = 2",
    "executable = /bin/false\non_exit_hold = ExitCode == 1",
    "on_exit_remove = Unknown\non_exit_hold = Unknown",
    "hold = true\nperiodic_release = true",
    "executable = /bin/sleep\narguments = 600\nperiodic_hold = JobStatus == 2 && time() - JobStartDate > 2",
]
COMPARED = "JobStatus ExitCode ExitBySignal NumJobStarts NumHolds HoldReasonCode HoldReason"


def test_jobs_behave_as_under_htcondor(start_site, batch):
    import htcondor2

    batch.configure("PERIODIC_EXPR_INTERVAL = 1\n")
    batch.run("condor_reconfig")
    sites = [
        start_site(f"{settings}PERIODIC_EXPR_INTERVAL = 1\nNUM_CPUS = 9\n") for settings in ("", LOCAL, SLURM)
    ]
    files = "output = $(name).out\nerror = $(name).err\nlog = $(name).log\n"
    texts = [
        f"name = {n}\nexecutable = show\ninitialdir = work\n{files}{c}\nqueue\n" for n, c in enumerate(CASES)
    ]
    endings = [HELD if "on_exit_hold = E" in case or "periodic_hold" in case else COMPLETED for case in CASES]
    for site in sites:
        (site.folder / "work").mkdir()
        shutil.chown(site.folder / "work", "alice")
        site.write("show", SHOW)
        site.write("work/in", "fed in")
        (site.environment if site is not sites[0] else batch.environment).update(WANTED="yes", UNWANTED="no")
    real = [batch.submit(text, folder=sites[0].folder)[0] for text in texts]
    for site in sites[1:]:
        assert [site.submit(text)[0] for text in texts] == real
        site.serve()

    def observed(site, case, ad):
        wait_for(lambda: {5, 12} & set(site.events(real[case], f"work/{case}.log")), "the log's last event")
        with htcondor2.JobEventLog(str(site.folder / f"work/{case}.log")) as log:
            events = [event for event in log.events(0) if int(event.type) in (0, 1, 4, 5, 9, 12, 13)]
        details = "ReturnValue", "TerminatedBySignal", "TerminatedAndRequeued", "HoldReasonCode"
        story = [(int(event.type), *map(event.get, details)) for event in events]
        names = ["JobStatus", "HoldReason"] if "periodic_hold" in CASES[case] else COMPARED.split()
        story = story[-1:] if "periodic_hold" in CASES[case] else story
        return (
            [ad.get(name.lower()) for name in names],
            story,
            site.read(f"work/{case}.out"),
            site.read(f"work/{case}.err"),
        )

    for case, (job, ending) in enumerate(zip(real, endings, strict=True)):
        ad = batch.wait_for_job(job, JobStatus=ending)
        expected = observed(sites[0], case, ad)
        for site in sites[1:]:
            site.wait_for_job(job, "held" if ending == HELD else "completed")
            ad = {name.lower(): value for name, value in site.ad(job).items()}
            assert observed(site, case, ad) == expected, CASES[case]
