"""A user with a queue of their own, driven through the command line."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.conftest import run_shunter

SHUNTER = str(Path(sys.executable).with_name("shunter"))
LOCAL = "JOB_ROUTER_ROUTE_NAMES = Here\nJOB_ROUTER_ROUTE_Here @=end\nUNIVERSE vanilla\n@end\nNUM_CPUS = 4\n"
# Counts its starts, and ends when the file `finish` holds its exit code, or when its folder has gone.
PILOT = """\
#!/bin/sh
echo "$1 $$" >>starts
while [ ! -s finish ] && [ -e pilot.sh ]; do sleep 0.1; done
exit "$(cat finish)"
"""
REPORTER = f"""\
#!{sys.executable} -IS
import json, os, sys
print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd(), sys.stdin.read()]))
print("complaint", file=sys.stderr)
"""
AWKWARD = [
    "two words",
    "",
    "it's",
    '"quoted"',
    "$(touch pwned)",
    "`touch pwned`; touch pwned",
    "'\ntouch pwned\n'",
    "x\n#SBATCH --partition=gpu\n#PBS -q gpu",
    "crlf\r\nend",
    "back\\slash\\",
    "%j %x * ~ $HOME",
    "-n",
    "é\u2028",
]


def wait_for(condition, what, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def quoted(words):
    """HTCondor's new syntax for arguments and environments."""
    return " ".join("'" + word.replace("'", "''") + "'" for word in words)


class Site:
    """`options` are for subprocess. Whatever is still running is stopped when the `with` block ends."""

    def __init__(self, folder, routes=LOCAL, **options):
        self.folder = folder
        self.state = folder / "state"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.options = options
        self.daemons = []
        self.write("site.conf", routes)
        self.write("pilot.sh", PILOT)
        self.write("reporter", REPORTER)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.write("finish", "0")
        for daemon in self.daemons:
            daemon.kill()
            daemon.wait()
        print(self.read("serve.log")[-3000:])

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def configure(self, settings):
        self.write("site.conf", f"{self.read('site.conf')}{settings}\n")

    def start(self, command, *arguments, **options):
        words = [SHUNTER, command, "--state", self.state, *map(str, arguments)]
        return subprocess.Popen(words, cwd=self.folder, env=self.environment, **self.options, **options)

    def run(self, *arguments, input="", status=0, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(*arguments, text=True, **pipes, **options) as process:
            try:
                out, err = process.communicate(input, timeout=120)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"{arguments}: {out}{err}"
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def ask(self, *arguments):
        """`q`, in this process if it is the right user's, since that is much quicker."""
        words = "q", *arguments, "--format", "json"
        return json.loads(
            self.run(*words).stdout if self.options else run_shunter(*words, "--state", self.state).out
        )

    def submit(self, text):
        return json.loads(self.run("submit", "--format", "json", "-", input=text).stdout)["submitted"]

    def submit_pilots(self, lines="", count=1):
        common = "executable = pilot.sh\narguments = $(Cluster).$(Process)\nlog = log\n"
        return self.submit(f"{common}{lines}\nqueue {count}\n")

    def serve(self, *flags, **options):
        """In a process group of its own, as in a terminal."""
        with (self.folder / "serve.log").open("a") as log:
            options = {"stderr": log, "start_new_session": True} | options
            self.daemons.append(self.start("serve", "-c", "site.conf", *flags, **options))
        return self.daemons[-1]

    def drain(self):
        assert self.serve("--until-empty").wait(180) == 0
        assert "Traceback" not in self.read("serve.log")

    def jobs(self):
        return {job["id"]: job for job in self.ask("--all")}

    def ad(self, job):
        return self.ask(job, "-l")[0]

    def wait_for_job(self, job, status):
        return wait_for(
            lambda: (row := self.jobs()[job])["status"] == status and row, f"{job} to be {status}"
        )

    def wait_for_log(self, text, count=1):
        wait_for(
            lambda: self.read("serve.log").count(text) >= count, f"`{text}` in the daemon's log", pause=0.01
        )

    def starts(self, at_least=0):
        """The job id and process id of each start of a pilot."""
        wait_for(lambda: self.read("starts").count("\n") >= at_least, f"{at_least} starts")
        return [tuple(line.split()) for line in self.read("starts").splitlines()]

    def events(self, job, name="log"):
        start = "{:03}.{:03}".format(*map(int, job.split(".")))
        return [
            int(code) for code in re.findall(rf"(?m)^(\d\d\d) \({re.escape(start)}\.000\)", self.read(name))
        ]


def check_awkward_text_stays_text(site):
    folder = site.folder / "in $(touch pwned) 'a'\n#SBATCH -p gpu %j"
    folder.mkdir()
    folder.chmod(0o777)
    program, names = (
        folder / "a=b; touch pwned",
        ("in %j `touch pwned`", "out %j\\n'\n", "err $(touch pwned)"),
    )
    program.write_text(REPORTER)
    program.chmod(0o755)
    (folder / names[0]).write_text("fed in")
    variables = {f"V{at}": text for at, text in enumerate(AWKWARD)} | {"odd.name$(touch pwned)": "1"}
    ad = {"Cmd": str(program), "Iwd": str(folder), "Arguments": quoted(AWKWARD)}
    ad |= dict(zip(("In", "Out", "Err"), names, strict=True))
    ad["Environment"] = quoted(map("=".join, variables.items()))
    (job,) = site.submit(json.dumps([ad]))
    site.drain()
    assert site.jobs()[job]["exit_code"] == 0, site.jobs()
    arguments, environment, where, fed = json.loads((folder / names[1]).read_text())
    assert (arguments, where, fed) == (AWKWARD, str(folder), "fed in")
    assert {name: environment.get(name) for name in variables} == variables
    assert (folder / names[2]).read_text() == "complaint\n"
    assert not list(site.folder.rglob("pwned"))
    return environment


def check_kills_double_and_lose_nothing(site, kills, jobs_a_kill, longest_life):
    """Each daemon is killed a random while after it has begun work, with new jobs to start."""
    chance = random.Random(7)
    site.write("count.sh", '#!/bin/sh\necho "$1 $$" >>starts\nsleep 0.$2\nexit $2\n')
    lines = "executable = count.sh\narguments = $(Cluster).$(Process) $(Process)\nlog = log\n"
    ids = []
    for kill in range(kills):
        started = len(site.starts())
        ids += site.submit(f"{lines}queue {jobs_a_kill}\n")
        daemon = site.serve()
        site.wait_for_log("is starting", kill + 1)
        if kill % 5 == 4:
            # So that even on a slow machine some kills come while jobs start and end.
            site.starts(started + 1)
        time.sleep(chance.uniform(0, longest_life))
        os.killpg(daemon.pid, signal.SIGKILL)
        assert daemon.wait() == -signal.SIGKILL
    site.drain()
    assert sorted(job for job, _ in site.starts()) == sorted(ids)
    assert {job: row["exit_code"] for job, row in site.jobs().items()} == {job: int(job[-1]) for job in ids}
    assert {job: site.events(job) for job in ids} == {job: [0, 1, 5] for job in ids}
