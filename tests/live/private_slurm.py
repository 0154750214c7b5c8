"""A second Slurm cluster in the test bed, which a test may stop, and which soon forgets finished jobs."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.live.bed.pools import HERE, wait_for


class PrivateSlurm:
    def __init__(self):
        for number in itertools.count():
            self.folder = Path(f"/bed/slurm{number}")
            try:
                self.folder.mkdir()
                break
            except FileExistsError:
                continue
        shutil.chown(self.folder, "slurm")
        self.port = 7000 + 10 * number
        self.config = self.folder / "slurm.conf"
        self.environment = os.environ | {"SLURM_CONF": str(self.config)}
        self.daemons = {}
        settings = (HERE / "slurm.conf").read_text().replace("/bed/slurm", str(self.folder))
        settings = re.sub(r"MinJobAge=\d+", "MinJobAge=2", settings)
        settings = re.sub(r"MessageTimeout=\d+", "MessageTimeout=10", settings)
        settings = f"SlurmctldPort={self.port}\nSlurmdPort={self.port + 1}\n{settings}"
        self.config.write_text(settings)
        for name in ("gres.conf", "cgroup.conf"):
            shutil.copy(f"/etc/slurm/{name}", self.folder)

    def __enter__(self):
        try:
            self.start("slurmctld", "-D")
            self.start("slurmd", "-D")
            wait_for(lambda: "idle" in self.run("sinfo").stdout, "the second Slurm to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait()

    def start(self, *command):
        with (self.folder / f"{command[0]}.out").open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.daemons[command[0]] = subprocess.Popen(command, env=self.environment, **options)

    def stop(self, program):
        self.daemons[program].terminate()
        self.daemons[program].wait(120)

    def run(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=120)

    def wait_until_forgotten(self):
        def is_empty():
            listing = self.run("squeue", "--noheader", "--states=all")
            return listing.returncode == 0 and not listing.stdout

        wait_for(is_empty, "Slurm to forget its jobs")
