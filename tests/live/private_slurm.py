"""A second Slurm cluster in the test bed, which a test may stop, and which soon forgets finished jobs."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.live.bed.pools import HERE, wait_for

ACCOUNTING = """\
DbdHost=bed
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser=slurm
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser=root
"""


class PrivateSlurm:
    def __init__(self, accounting):
        for number in itertools.count():
            self.folder = Path(f"/bed/slurm{number}")
            try:
                self.folder.mkdir()
                break
            except FileExistsError:
                continue
        shutil.chown(self.folder, "slurm")
        self.port = 7000 + 10 * number
        self.accounting = accounting
        self.config = self.folder / "slurm.conf"
        self.environment = os.environ | {"SLURM_CONF": str(self.config)}
        self.daemons = {}
        settings = (HERE / "slurm.conf").read_text().replace("/bed/slurm", str(self.folder))
        settings = re.sub(r"MinJobAge=\d+", "MinJobAge=2", settings)
        settings = re.sub(r"MessageTimeout=\d+", "MessageTimeout=10", settings)
        settings = f"SlurmctldPort={self.port}\nSlurmdPort={self.port + 1}\n{settings}"
        if accounting:
            settings += "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"
            settings += f"AccountingStoragePort={self.port + 2}\n"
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
        data = self.folder / "database"
        data.mkdir()
        options = ["--no-defaults", "--user=root", f"--datadir={data}", f"--socket={data}/socket"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run(
            ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"],
            capture_output=True,
            check=True,
        )
        self.start("mariadbd", *options, "--bind-address=127.0.0.1", f"--port={self.port + 3}")
        ping = "mariadb-admin", "--no-defaults", f"--socket={data}/socket", "ping"
        wait_for(lambda: self.run(*ping).returncode == 0, "MariaDB to start")
        config = self.folder / "slurmdbd.conf"
        config.write_text(
            ACCOUNTING.format(folder=self.folder, port=self.port + 2, database_port=self.port + 3)
        )
        shutil.chown(config, "slurm")
        config.chmod(0o600)

    def start_accounting(self):
        self.start("slurmdbd", "-D")
        wait_for(lambda: self.run("sacctmgr", "list", "cluster").returncode == 0, "slurmdbd to start")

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
