"""Give this process the environment that a CE's own daemons get from its start-up script."""

import ctypes
import os
import socket
import subprocess

from shunter.config.loader import CE_ROOT
from shunter.daemon.settings import is_under_master
from shunter.diagnostics import ShunterError
from shunter.programs import run_program

SYSCONFIG = "/etc/sysconfig/condor-ce"
# The CE's package has this script, which sets a few variables and then reads SYSCONFIG.
BOOTSTRAP = "/usr/share/condor-ce/condor_ce_env_bootstrap"
_LONGEST_RUN = 30
_CLONE_NEWUTS = 0x04000000


def adopt_ce_environment() -> str | None:
    """Read the CE's variables into `os.environ`, and take CONDORCE_HOSTNAME as the host's name.

    Returns the script that was read. Nothing is done under condor_master, which has done all this, or when
    CONDOR_CONFIG names another installation than the CE.
    """
    script = next(filter(os.path.exists, (BOOTSTRAP, SYSCONFIG)), None)
    if script is None or is_under_master() or os.environ.get("CONDOR_CONFIG", CE_ROOT) != CE_ROOT:
        return None
    os.environ.update(exported_by(script), CONDOR_CONFIG=CE_ROOT)
    if name := os.environ.get("CONDORCE_HOSTNAME"):
        _take_hostname(name)
    return script


def exported_by(script: str) -> dict[str, str]:
    """Source a script in /bin/sh, and return the resulting environment. Raises ShunterError on failure."""
    command = ["/bin/sh", "-c", '. "$0" >&2; exec /usr/bin/env -0', script]
    try:
        run = run_program(command, _LONGEST_RUN)
    except subprocess.TimeoutExpired:
        raise ShunterError(f"the shell did not finish reading {script} in {_LONGEST_RUN} s") from None
    if not run.stdout:
        cause = " ".join(os.fsdecode(run.stderr).split()) or "it ends the shell"
        raise ShunterError(f"cannot read the variables of {script}: {cause}", help=f"try `sh -x {script}`")
    pairs = (entry.partition("=") for entry in os.fsdecode(run.stdout).split("\0"))
    return {name: value for name, _, value in pairs if name}


def _take_hostname(name: str) -> None:
    """The CE names a private UTS namespace. Only root may make one; other users get HTCondor's setting."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWUTS) == 0:
        socket.sethostname(name)
    else:
        os.environ.setdefault("_CONDOR_NETWORK_HOSTNAME", name)
