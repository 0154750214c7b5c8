"""HTCondor pools inside the test bed. Each has its own folder and port, so any number can run at once."""

import contextlib
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.reference.tools import CORPUS

HERE = Path(__file__).resolve().parent
POOLS = Path("/bed/pools")
ROUTERS = {
    "shunter": f"{sys.prefix}/bin/shunter-router",
    "reference": "/usr/libexec/condor/condor_job_router",
}
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
_ACCOUNT_EXISTS = 9


def wait_for(condition, what, seconds=120, pause=0.25):
    """The first true value of `condition()`. The deadline is for a stuck test, not a slow machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value


def htcondor_version():
    return subprocess.check_output(["condor_version"], text=True).split()[1]


def is_long_term():
    """Whether the bed was given a long-term release, such as 25.0, in place of its own."""
    return htcondor_version().split(".")[1] == "0"


def as_user(user):
    """Options for subprocess."""
    return {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": []}


def add_account(name):
    """Make a Unix account in the bed, unless it is there already."""
    command = ["flock", "/etc/hosts", "useradd", "--badname", "--create-home", name]
    made = subprocess.run(command, capture_output=True, text=True)
    assert made.returncode in (0, _ACCOUNT_EXISTS), made.stderr


def user_folder(user="alice"):
    folder = Path(tempfile.mkdtemp(prefix=f"{user}-", dir="/bed"))
    shutil.chown(folder, user, as_user(user)["group"])
    folder.chmod(0o755)
    return folder


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextlib.contextmanager
def paused(pid):
    """Keep a process stopped for the length of the block."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def family(pid):
    """A process and all its descendants."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children += listing.read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Ad(dict):
    """A job ad from `-json` output. Names are in lower case, and an absent attribute reads as None."""

    def __init__(self, pairs):
        super().__init__((name.lower(), value) for name, value in pairs)

    def __getitem__(self, name):
        return self.get(name.lower())

    @property
    def id(self):
        return f"{self['ClusterId']}.{self['ProcId']}"

    def has(self, **values):
        return all(self[name] == value for name, value in values.items())


class Pool:
    """A condor_master and its daemons, running for the length of a `with` block."""

    def __init__(self, *files, settings=""):
        POOLS.mkdir(exist_ok=True)
        for number in itertools.count():
            with contextlib.suppress(FileExistsError):
                (POOLS / str(number)).mkdir()
                break
        self.folder = POOLS / str(number)
        self.user = "root"
        self.port = 10000 + number
        self.config = self.folder / "condor_config"
        self.queue_log = self.folder / "spool/job_queue.log"
        self.environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": str(self.config)}
        for name in ("log", "lock", "run", "spool", "execute", "log/user", "lock/user"):
            (self.folder / name).mkdir()
            shutil.chown(self.folder / name, "condor", "condor")
            (self.folder / name).chmod(0o1777 if "user" in name else 0o755)
        for name in ("config.d", "passwords", "tokens"):
            (self.folder / name).mkdir()
        includes = "".join(f"include : {file}\n" for file in (HERE / "host.conf", HERE / "pool.conf", *files))
        self.config.write_text(f"LOCAL_DIR = {self.folder}\nPORT = {self.port}\n{includes}")
        self.configure(settings)

    def configure(self, settings, name="50-site.conf"):
        # Moved into place, so that no daemon reads half of it.
        draft = self.folder / name
        draft.write_text(settings)
        return draft.replace(self.folder / "config.d" / name)

    def run_as(self, user):
        """Make this a personal pool, before it starts."""
        for path in self.folder, *self.folder.rglob("*"):
            shutil.chown(path, user, user)
        self.user = user
        return self

    def master_command(self):
        return ["condor_master", "-f"]

    def __enter__(self):
        self.master = subprocess.Popen(
            self.master_command(), env=self.environment, stdin=subprocess.DEVNULL, **as_user(self.user)
        )
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # Stopped first, or the master would restart what dies.
        self.master.send_signal(signal.SIGSTOP)
        kill(family(self.master.pid))
        self.master.wait()

    def wait_until_ready(self):
        def answers():
            assert self.master.poll() is None, "condor_master has exited"
            return self.run("condor_q", "-totals", check=False).returncode == 0

        wait_for(answers, "the schedd to answer")
        wait_for(lambda: self.ads("condor_status", "-schedd", check=False), "the schedd's ad")

    def run(self, *command, user="root", check=True, variables=None, **options):
        result = subprocess.run(
            list(map(str, command)),
            env=self.environment | (variables or {}),
            capture_output=True,
            text=True,
            timeout=300,
            **as_user(user),
            **options,
        )
        assert not (check and result.returncode), f"{command} failed:\n{result.stdout}{result.stderr}"
        return result

    def ads(self, *command, **options):
        return json.loads(self.run(*command, "-json", **options).stdout or "[]", object_pairs_hook=Ad)

    def submit(self, description, *flags, user="alice", folder=None, **options):
        """The ids of the jobs that a submit file makes."""
        arguments = ["condor_submit", "-terse", *flags, "-"]
        folder = folder or user_folder(user)
        output = self.run(*arguments, input=description, user=user, cwd=folder, **options).stdout
        cluster, first, last = re.search(r"(\d+)\.(\d+) - \d+\.(\d+)", output).groups()
        return [f"{cluster}.{proc}" for proc in range(int(first), int(last) + 1)]

    def queue(self, constraint="true", attributes=()):
        return self.ads("condor_q", "-allusers", "-constraint", constraint, *_projection(attributes))

    def history(self, constraint="true", attributes=()):
        history = self.folder / "spool/history"
        if not history.exists():
            return []
        return self.ads(
            "condor_history", "-file", history, "-constraint", constraint, *_projection(attributes)
        )

    def ever(self, constraint="true", attributes=()):
        """The jobs in the queue or gone from it, by id."""
        # In this order, a job that leaves between the two readings is not missed.
        return {ad.id: ad for ad in self.queue(constraint, attributes) + self.history(constraint, attributes)}

    def job(self, job_id):
        cluster, proc = job_id.split(".")
        constraint = f"ClusterId == {cluster} && ProcId == {proc}"
        return next(iter(self.queue(constraint) or self.history(constraint)), Ad(()))

    def wait_for_job(self, job_id, **values):
        ad = Ad(())

        def arrived():
            nonlocal ad
            return (ad := self.job(job_id)).has(**values) and ad

        try:
            return wait_for(arrived, f"job {job_id} to have {values}")
        except AssertionError as error:
            found = {name: ad[name] for name in (*values, "JobStatus", "HoldReason")}
            raise AssertionError(f"{error}; it has {found}") from None

    def log(self, name):
        path = self.folder / "log" / name
        return path.read_text(errors="replace") if path.exists() else ""

    def wait_for_log(self, name, pattern):
        return wait_for(lambda: re.search(pattern, self.log(name)), f"{pattern!r} in {name}")

    def stop_schedd(self):
        self.run("condor_off", "-daemon", "SCHEDD")
        wait_for(lambda: not self.pid("condor_schedd"), "the schedd to stop")

    def start_schedd(self):
        self.run("condor_on", "-daemon", "SCHEDD")
        self.wait_until_ready()

    def pid(self, program):
        """The running process that the master started from a program of this name, if any."""
        started = re.findall(rf'{program}", pid and pgroup = (\d+)', self.log("MasterLog"))
        return int(started[-1]) if started and is_alive(started[-1]) else None


def _projection(attributes):
    return ["-attributes", ",".join(["ClusterId", "ProcId", *attributes])] if attributes else []


class BatchPool(Pool):
    """A pool with a negotiator and a startd, and the second schedd of a CE."""

    def __init__(self, settings=""):
        super().__init__(HERE / "batch.conf", settings=settings)

    def wait_for_slots(self):
        return wait_for(lambda: self.ads("condor_status"), "the startd's ad")


class Ce(Pool):
    """A stock CE with the site's `settings`. `router` is a key of ROUTERS, or None for no router yet."""

    def __init__(self, settings, router="shunter", batch=None):
        stock = CORPUS / "routes"
        files = HERE / "ce.conf", stock / "ce-defaults-main.conf", stock / "ce-generated-env.conf"
        super().__init__(*files, settings=settings)
        self.destination = batch or self
        if batch:
            self.configure(
                "JOB_ROUTER_SCHEDD2_NAME = lrms@bed\n"
                f"JOB_ROUTER_SCHEDD2_POOL = 127.0.0.1:{batch.port}\n"
                f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.folder}/spool\n",
                "10-batch.conf",
            )
        self._choose(router)

    def _choose(self, router):
        self.router = router
        line = f"JOB_ROUTER = {ROUTERS[router]}" if router else "DAEMON_LIST = MASTER COLLECTOR SCHEDD"
        self.configure(line + "\n", "90-router.conf")

    def router_pid(self):
        return self.router and self.pid(Path(ROUTERS[self.router]).name)

    def switch_router(self, router, by_force=False):
        """Stop the router that the master runs, if any, and have it run this one, if any."""
        if self.router:
            pid = wait_for(self.router_pid, "the router to start")
            self._choose(None)
            if by_force:
                kill([pid])
            self.master.send_signal(signal.SIGHUP)
            self.wait_for_log("MasterLog", rf"\(pid {pid}\) (exited|died)")
        if router:
            self._choose(router)
            self.master.send_signal(signal.SIGHUP)
            wait_for(self.router_pid, "the router to start", pause=0.01)

    @contextlib.contextmanager
    def serve(self, *flags, program=("shunter",)):
        """Run `shunter serve` outside the master. What it prints goes to the log `serve.out`."""
        with (self.folder / "log/serve.out").open("a") as output:
            command = [*program, "serve", *map(str, flags)]
            process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=output)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def copies(self, job_id):
        """Every routed copy that a job ever had."""
        return list(self.destination.ever(f'RoutedFromJobId == "{job_id}"').values())

    def routed(self, job_id):
        """The copy that a job links to, once it does."""
        link = wait_for(lambda: self.job(job_id)["RoutedToJobId"], f"job {job_id} to be routed")
        return self.destination.job(link)
