"""Run a command as root in a fresh test bed: Debian forky in private namespaces, with Slurm running.

The checkout, its Python and the shared folder appear at their usual paths. Nothing else that the command
writes outlives it, and neither does any process. The first run builds the image.

SHUNTER_BED_HTCONDOR may name another release of HTCondor to use: a folder laid out as /usr is.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.reference.tools import SHARED, TOOLS

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[2]
# The kernel ends every process of a pid namespace with its first, and that one ends with us.
UNSHARE = ["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child"]


def built_image():
    recipe = HERE / "build.sh"
    image = TOOLS / f"bed-{hashlib.sha256(recipe.read_bytes()).hexdigest()[:12]}"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / "bed.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            partial, log = TOOLS / "bed-partial", TOOLS / "bed-build.log"
            shutil.rmtree(partial, ignore_errors=True)
            print(f"building the test bed in {image}", file=sys.stderr)
            with log.open("w") as output:
                build = subprocess.run([*UNSHARE, "sh", recipe, partial], stdout=output, stderr=output)
            if build.returncode:
                sys.exit(f"{log.read_text()[-4000:]}\nthe test bed could not be built; see {log}")
            partial.rename(image)
    return image


def visible_paths():
    # The bed has a /usr of its own, so of a system Python it gets only the program and its library.
    system = [Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))]
    python = system if sys.base_prefix == "/usr" else [Path(sys.base_prefix)]
    # Entry by entry, since the folder itself may be closed to the bed's ordinary users.
    entries = [*CHECKOUT.iterdir(), *SHARED.iterdir()]
    return [path for path in [*python, Path(sys.prefix), TOOLS, *entries] if path.exists()]


def run(command, state):
    environment = {
        "PATH": f"{sys.prefix}/bin:/usr/sbin:/usr/bin",
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "SHUNTER_TOOLS": str(TOOLS),
        "SHUNTER_SHARED": str(SHARED),
        "BED_IMAGE": str(built_image()),
        "BED_HTCONDOR": os.environ.get("SHUNTER_BED_HTCONDOR", ""),
        "BED_STATE": str(state),
        "BED_VISIBLE": "\n".join(map(str, visible_paths())),
        "BED_PYTHON": str(Path(sys.executable).resolve()),
        "BED_CHECKOUT": str(CHECKOUT),
    } | {name: os.environ[name] for name in ("TERM", "NO_COLOR", "COLUMNS") if name in os.environ}
    enter = [*UNSHARE, "--net", "--uts", "--ipc", "sh", HERE / "enter.sh", *command]
    return subprocess.run(enter, env=environment, umask=0o022).returncode


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.live.bed", description=__doc__)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave /bed (logs, queues) in a new folder here"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help="without one, only build the image")
    arguments = parser.parse_args()
    if os.geteuid():
        sys.exit("the test bed needs root")
    if not arguments.command:
        print(built_image())
        return 0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="shunter-bed-", dir=arguments.keep or "/var/tmp")).resolve()
    try:
        return run(arguments.command, folder)
    finally:
        if arguments.keep:
            print(f"the bed's state is in {folder}/bed", file=sys.stderr)
        else:
            shutil.rmtree(folder, ignore_errors=True)


sys.exit(main())
