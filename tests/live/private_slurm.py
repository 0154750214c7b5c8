"""A second Slurm cluster in the test bed, which a test may stop, and which soon forgets finished jobs."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.live.bed.pools import HERE, wait_for
from tests.reference.tools import TOOLS


class PrivateSlurm:
    """With `accounting`, it has a slurmdbd and a database of its own."""

    def __init__(self, accounting=False):
        self.accounting = accounting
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
        if accounting:
            settings += (
                "AccountingStorageType=accounting_storage/slurmdbd\n"
                f"AccountingStorageHost=127.0.0.1\nAccountingStoragePort={self.port + 2}\n"
            )
        self.config.write_text(settings)
        for name in ("gres.conf", "cgroup.conf"):
            shutil.copy(f"/etc/slurm/{name}", self.folder)

    def __enter__(self):
        try:
            if self.accounting:
                self._start_database()
                self.start_accounting()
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

    def _start_database(self):
        options = [
            "--no-defaults",
            "--user=slurm",
            f"--datadir={self.folder}/db",
            "--innodb-log-file-size=8M",
        ]
        subprocess.run(["mariadb-install-db", *options], capture_output=True, check=True)
        socket, port = self.folder / "db.socket", self.port + 3
        address = "--bind-address=127.0.0.1", f"--port={port}", f"--socket={socket}"
        self.start("mariadbd", *options, *address, "--skip-grant-tables")
        wait_for(lambda: self.run("mariadb-admin", "-S", socket, "ping").returncode == 0, "the database")
        config = self.folder / "slurmdbd.conf"
        config.write_text(
            f"DbdHost=bed\nDbdAddr=127.0.0.1\nDbdPort={self.port + 2}\nSlurmUser=slurm\n"
            f"PidFile={self.folder}/slurmdbd.pid\nStorageType=accounting_storage/mysql\n"
            f"StorageHost=127.0.0.1\nStoragePort={port}\nStorageUser=root\n"
        )
        config.chmod(0o600)
        shutil.chown(config, "slurm")

    def start_accounting(self):
        # Under the bed's own libmariadb, every query of slurmdbd fails with "number of columns (=0)".
        self.start("slurmdbd", "-D", LD_PRELOAD=f"{TOOLS}/mariadb-connector/lib/mariadb/libmariadb.so.3")
        wait_for(lambda: self.run("sacctmgr", "list", "cluster").returncode == 0, "slurmdbd to start")

    def start(self, *command, **variables):
        with (self.folder / f"{command[0]}.out").open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.daemons[command[0]] = subprocess.Popen(command, env=self.environment | variables, **options)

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
