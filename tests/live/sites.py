"""Site configurations and jobs that the live tests share."""

import contextlib
import re

from tests.live.bed.observer import Observer
from tests.live.bed.pools import COMPLETED, IDLE, RUNNING, paused, user_folder, wait_for

SUBMITTED, EXECUTE, EVICTED, TERMINATED, ABORTED, PUT_ON_HOLD = 0, 1, 4, 5, 9, 12
ROUTER_NAME = "htcondor-ce"
SLEEPER = "executable = /bin/sleep\narguments = 600\n"
TRANSFER = "should_transfer_files = yes\n"
OWN_TO_EACH_JOB = ["clusterid", "globaljobid", "qdate", "enteredcurrentstatus", "routedfromjobid"]
# A copy that no machine can run, so it stays idle and costs nothing. It goes last: a 25.14 schedd stops
# offering an owner's jobs to the negotiator after 20 that find no machine.
PARK = "UNIVERSE VANILLA\nSET Requirements false\nSET JobPrio -1\n"


def routes(**bodies):
    blocks = "".join(f"JOB_ROUTER_ROUTE_{name} @=end\n{body}\n@end\n" for name, body in bodies.items())
    return f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n{blocks}"


def mixed(settings):
    """Add the routes that `in_a_mixed_batch` needs to a site's settings."""
    return f"""{settings}
MAX_JOBS_PER_SUBMISSION = 3
JOB_ROUTER_ROUTE_NAMES = Neighbours $(JOB_ROUTER_ROUTE_NAMES)
JOB_ROUTER_ROUTE_Neighbours @=end
REQUIREMENTS Neighbour isnt undefined
JobShouldBeSandboxed = Neighbour == "sandboxed"
SendIDTokens =
{PARK}
@end
"""


PARKED = routes(Parked=PARK)
SLURM = routes(
    Parked=f"REQUIREMENTS Park\n{PARK}",
    Gpu='REQUIREMENTS RequestGpus >= 1\nGridResource = "batch slurm"\ndefault_queue = gpu',
    Cpu='GridResource = "batch slurm"\ndefault_queue = cpu',
)
CONDOR = routes(
    Parked=f"REQUIREMENTS Park\n{PARK}",
    Gpu="REQUIREMENTS RequestGpus >= 1\nUNIVERSE VANILLA",
    Cpu="UNIVERSE VANILLA",
)

PILOT_SCRIPT = """\
#!/bin/sh
echo started >>{folder}/starts
echo "user=$(id -un)"
echo "partition=$SLURM_JOB_PARTITION"
echo "gpus=$CUDA_VISIBLE_DEVICES"
echo "arguments=$*"
echo "files=$(echo *)"
echo complaint >&2
while [ ! -s {folder}/finish ]; do sleep 0.5; done
echo result >result
exit "$(cat {folder}/finish)"
"""


class Pilot:
    """A job that says where it ran, counts its starts and runs until `finish`."""

    def __init__(self, ce, lines="", *flags, user="alice"):
        self.ce = ce
        self.user = user
        self.folder = user_folder(user)
        script = self.folder / "pilot.sh"
        script.write_text(PILOT_SCRIPT.format(folder=self.folder))
        script.chmod(0o755)
        description = f"executable = pilot.sh\noutput = out\nerror = err\nlog = log\n{lines}\nqueue\n"
        (self.id,) = ce.submit(description, *flags, user=user, folder=self.folder)

    def wait_until_running(self):
        wait_for(self.starts, f"job {self.id} to start")
        return self.ce.wait_for_job(self.id, JobStatus=RUNNING)

    def finish(self, status=0):
        (self.folder / "finish").write_text(str(status))
        return self

    def wait_until_done(self):
        return self.ce.wait_for_job(self.id, JobStatus=COMPLETED, Managed="ScheddDone")

    def command(self, name):
        self.ce.run(name, self.id, user=self.user, cwd=self.folder)

    def starts(self):
        path = self.folder / "starts"
        return path.read_text().count("started") if path.exists() else 0

    def output(self):
        return dict(line.split("=", 1) for line in (self.folder / "out").read_text().splitlines())

    def events(self):
        return [int(code) for code in re.findall(r"^(\d{3}) \(", (self.folder / "log").read_text(), re.M)]

    def wait_for_event(self, code):
        wait_for(lambda: code in self.events(), f"event {code} in the log of job {self.id}")


def burst(ce, count, lines="", user="alice"):
    """Submit jobs for the Parked route."""
    return ce.submit(f"{SLEEPER}+Park = true\n{lines}\nqueue {count}\n", user=user)


@contextlib.contextmanager
def in_a_mixed_batch(ce):
    """The router sees the jobs submitted in this block all at once, amid plain and sandboxed ones.

    At the end, those neighbours must have come to no harm.
    """
    neighbours = []

    def add_neighbours():
        for user, kind in ("alice", "plain"), ("alice", "sandboxed"), ("bob", "sandboxed"):
            (job_id,) = ce.submit(f'{SLEEPER}{TRANSFER}+Neighbour = "{kind}"\nqueue', user=user)
            neighbours.append((job_id, kind))

    router = wait_for(ce.router_pid, "the router to start")
    ce.wait_for_log("JobRouterLog", r"ready|Route Name")
    with paused(router):
        add_neighbours()
        yield
        add_neighbours()
    for job_id, kind in neighbours:
        copy = ce.destination.wait_for_job(ce.routed(job_id).id, JobStatus=IDLE)
        spool = f"{ce.destination.folder}/spool/"
        assert copy["Iwd"].startswith(spool) if kind == "sandboxed" else copy.has(Iwd=ce.job(job_id)["Iwd"])
    assert not re.search("non-active cluster|MAX_JOBS_PER_SUBMISSION", ce.destination.log("SchedLog"))


def wait_until_linked(ce, ids):
    Observer(ce, ["RoutedToJobId"]).wait_until_linked(ids)


def let_router_look(ce):
    """Route one more job. Once it is linked, the router has seen all that came before it."""
    wait_until_linked(ce, burst(ce, 1))


def audit(ce, ids):
    """The jobs that were lost, copied twice or not linked to their copy. All is well if it is empty."""
    sources = ce.ever("RoutedFromJobId is undefined", ["RoutedToJobId"])
    copies = {job_id: [] for job_id in ids}
    for copy in ce.destination.ever("RoutedFromJobId isnt undefined", ["RoutedFromJobId"]).values():
        copies.get(copy["RoutedFromJobId"], []).append(copy.id)
    faults = {}
    for job_id, made in copies.items():
        if job_id not in sources or not made:
            faults.setdefault("lost", []).append(job_id)
        elif len(made) > 1:
            faults.setdefault("doubled", []).append(job_id)
        elif sources[job_id]["RoutedToJobId"] != made[0]:
            faults.setdefault("unlinked", []).append(job_id)
    return faults
