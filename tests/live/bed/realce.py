"""HTCondor-CE as its package installs it: its own configuration files, paths, port and security settings.

Those paths and ports are fixed, so a bed has room for one such CE at a time. Each installed path is a link
into the pool's folder, where the helpers of `Pool` expect to find it.
"""

import contextlib
import os
import shutil
import socket
from pathlib import Path

from tests.live.bed.issuer import HOST, URL, Issuer
from tests.live.bed.pools import HERE, BatchPool, Ce, Pool, add_account, user_folder
from tests.reference.tools import CORPUS

PACKAGE = CORPUS / "ce-config"
SYSCONFIG = Path("/etc/sysconfig/condor-ce")
# The account that each token's subject is mapped to. The sender's own account, `factory`, has no rights.
ACCOUNTS = {"cms-pilot": "alice", "atlas-pilot": "bob"}
PILOT_SCRIPT = """\
#!/bin/sh
echo "user=$(id -un)"
echo "partition=$SLURM_JOB_PARTITION"
echo "proxy=$(openssl x509 -noout -subject -in "$X509_USER_PROXY" </dev/null)"
sleep "$1"
echo result >result
"""


@contextlib.contextmanager
def grid_host():
    """Give the bed a public name, a host certificate and a token issuer, which is yielded."""
    add_account("factory")
    hosts = Path("/etc/hosts")
    old_name, old_hosts = socket.gethostname(), hosts.read_text()
    hosts.write_text(f"127.0.0.1 {HOST} {old_name} localhost\n")
    socket.sethostname(HOST)
    try:
        with contextlib.closing(Issuer()) as issuer:
            yield issuer
    finally:
        socket.sethostname(old_name)
        hosts.write_text(old_hosts)


def _link(path, target):
    _remove(path)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target)


def _remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    Path(path).unlink(missing_ok=True)


class SitePool(BatchPool):
    """The pool behind a real CE, on port 9618, with the security settings that HTCondor ships with."""

    def __init__(self):
        super().__init__()
        _link("/var/lib/condor/spool", self.folder / "spool")
        folders = "".join(f"{name} = {self.folder}/{name.lower()}\n" for name in ("LOG", "LOCK", "RUN"))
        files = HERE / "host.conf", HERE / "batch.conf", *(PACKAGE / "etc/condor/config.d").iterdir()
        self.config.write_text(
            f"RELEASE_DIR = /usr\nLOCAL_DIR = {self.folder}\nLIBEXEC = /usr/libexec/condor\n{folders}"
            "use security:recommended\n"
            + "".join(f"include : {file}\n" for file in files)
            + f"CONDOR_HOST = {HOST}\nSCHEDD_NAME =\nTRUST_UID_DOMAIN = true\n"
        )


class RealCe(Ce):
    """A CE in front of Slurm, or of `batch`. `sysconfig` is the text of /etc/sysconfig/condor-ce."""

    def __init__(self, issuer, settings="", router="shunter", batch=None, sysconfig=""):
        Pool.__init__(self, settings=settings)
        self.issuer = issuer
        self.destination = batch or self
        self.port = 9619
        self.config = Path("/etc/condor-ce/condor_config")
        self.environment["CONDOR_CONFIG"] = str(self.config)
        self._install("condor" if batch else "slurm")
        SYSCONFIG.parent.mkdir(exist_ok=True)
        SYSCONFIG.write_text(sysconfig)
        self.configure(f"include : {HERE}/host.conf\nJOB_ROUTER_POLLING_PERIOD = 1\n", "00-bed.conf")
        self._choose(router)

    def _install(self, batch_system):
        others = [path.name for path in PACKAGE.rglob("02-ce-*") if f"-{batch_system}" not in path.name]
        for part in "etc/condor-ce", "usr/share/condor-ce":
            copy = self.folder / part
            shutil.copytree(PACKAGE / part, copy, ignore=lambda *_: others, copy_function=shutil.copyfile)
            _link(f"/{part}", copy)
        shutil.copytree("/etc/condor-ce/config.d", self.folder / "config.d", dirs_exist_ok=True)
        for path, name in {
            "/etc/condor-ce/config.d": "config.d",
            "/etc/condor-ce/passwords.d": "passwords",
            "/etc/condor-ce/tokens.d": "tokens",
            "/var/log/condor-ce": "log",
            "/var/lock/condor-ce": "lock",
            "/var/run/condor-ce": "run",
            "/var/lib/condor-ce/spool": "spool",
            "/var/lib/condor-ce/execute": "execute",
        }.items():
            _link(path, self.folder / name)
        # The package's script is not among the configuration files, but what it prints is.
        script = Path("/usr/share/condor-ce/condor_ce_router_defaults")
        script.write_text(f"#!/bin/sh\ncat {CORPUS}/routes/ce-generated-env.conf\n")
        script.chmod(0o755)
        Path("/etc/condor-ce/mapfiles.d/10-scitokens.conf").write_text(
            "".join(f"SCITOKENS {URL},{subject} {account}\n" for subject, account in ACCOUNTS.items())
        )

    def master_command(self):
        """As on a CE, the daemons get the sysconfig file's variables, and CONDORCE_HOSTNAME as host name."""
        script = f'. {SYSCONFIG}; hostname "${{CONDORCE_HOSTNAME:-$(hostname)}}"; exec condor_master -f'
        return ["unshare", "--uts", "sh", "-c", script]

    def __exit__(self, *_):
        super().__exit__()
        for path in "/etc/condor-ce", "/usr/share/condor-ce", "/var/lib/condor-ce", SYSCONFIG:
            _remove(path)

    def pilot_files(self, subject, seconds):
        """A new folder of the user `factory` with a script, a token and a proxy, and their submit lines."""
        folder = user_folder("factory")
        token, proxy = self.issuer.token(subject), self.issuer.proxy(subject)
        for name, text in {"pilot.sh": PILOT_SCRIPT, "token": token, "proxy": proxy}.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o700 if name == "pilot.sh" else 0o600)
            shutil.chown(folder / name, "factory")
        return folder, (
            f"executable = pilot.sh\narguments = {seconds}\noutput = out\nerror = err\nlog = log\n"
            "use_scitokens = true\nscitokens_file = token\nx509userproxy = proxy\n"
            "should_transfer_files = yes\ntransfer_output_files = result\n"
        )

    def submit_pilot(self, subject="cms-pilot", seconds=0, lines=""):
        """Submit from afar with a SciToken and spooled input, as `condor_ce_submit` does. Returns the id."""
        folder, description = self.pilot_files(subject, seconds)
        variables = {
            "BEARER_TOKEN_FILE": str(folder / "token"),
            "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "SCITOKENS",
        }
        flags = "-remote", HOST, "-pool", f"{HOST}:{self.port}"
        description += f"{lines}\nqueue\n"
        return self.submit(description, *flags, user="factory", folder=folder, variables=variables)[0]


class Factory(Pool):
    """A pilot factory: a personal schedd that sends jobs to a real CE with Condor-C."""

    def __init__(self):
        super().__init__(HERE / "factory.conf")
        self.run_as("factory")

    def submit_pilot(self, ce, subject="cms-pilot", seconds=0, lines=""):
        """Returns the job's id in the factory's queue, and the folder that its output comes back to."""
        folder, description = ce.pilot_files(subject, seconds)
        description += f"universe = grid\ngrid_resource = condor {HOST} {HOST}:{ce.port}\n{lines}\nqueue\n"
        return self.submit(description, user="factory", folder=folder)[0], folder
