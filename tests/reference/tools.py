"""Run HTCondor's own tools, which `make test-reference` installs. A missing one fails the test."""

import os
import subprocess
from pathlib import Path

TOOLS = Path(os.environ.get("SHUNTER_TOOLS", f"/var/tmp/shunter-tools-{os.getuid()}"))
SHARED = Path(os.environ.get("SHUNTER_SHARED", Path(__file__).resolve().parents[3] / "shared"))
CORPUS = SHARED / "corpus"
# The release to compare with: a version under TOOLS, or the path of a Debian root that has HTCondor.
CURRENT = os.environ.get("SHUNTER_REFERENCE", "25.7.2")
LEGACY = "23.0.3"

# What a CE's own root file and host would define.
HOST_SETTINGS = """\
NETWORK_HOSTNAME = ce.example.org
DEFAULT_DOMAIN_NAME = example.org
COLLECTOR_HOST = 127.0.0.1:9619
CONDORCE_PILOT_JOB_ENV = ""
DISABLE_PILOT_ADS = False
USE_CE_HOME_DIR = False
"""
NO_LIMITS = """\
JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 100000000
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 100000000
"""


def program(name, version=CURRENT):
    for folder in ("bin", "sbin", "libexec"):
        if (path := TOOLS / f"htcondor-{version}" / folder / name).exists():
            return path
    raise FileNotFoundError(f"{name} {version} is not under {TOOLS}; run `make reference-tools`")


def command(name, version=CURRENT):
    """The words that start a tool. One in another root runs with that root's loader and libraries."""
    if not os.path.isabs(version):
        return [program(name, version)]
    loader = next(Path(version, "usr/lib").glob("*/ld-linux*"))
    return [loader, "--library-path", f"{loader.parent}:{version}/usr/lib", f"{version}/usr/bin/{name}"]


def release(version=CURRENT):
    """The number of the release that those tools belong to."""
    if os.path.isabs(version):
        library = next(Path(version, "usr/lib").glob("libcondor_utils_*.so"))
        return library.stem.removeprefix("libcondor_utils_").replace("_", ".")
    return version


def root_config(scratch, text=""):
    """A root file that keeps the tools inside `scratch` and off the network, followed by `text`."""
    path = scratch / "condor_config"
    path.write_text(
        f"LOCAL_DIR = {scratch}\nLOG = {scratch}\nSPOOL = {scratch}\nENABLE_KERNEL_TUNING = false\n"
        "CONDOR_IDS = 1.1\nNO_DNS = true\nNETWORK_INTERFACE = 127.0.0.1\n" + HOST_SETTINGS + text
    )
    return path


def stock_ce_config(scratch, *site_files):
    """A root file for a stock CE with these site files, and no route limits."""
    routes = CORPUS / "routes"
    files = [routes / "ce-defaults-main.conf", *site_files, routes / "ce-generated-env.conf"]
    return root_config(scratch, "".join(f"include : {file}\n" for file in files) + NO_LIMITS)


def run(name, *arguments, config, version=CURRENT, env=None, timeout=300, **options):
    return subprocess.run(
        [*command(name, version), *map(str, arguments)],
        env={"PATH": os.defpath, "CONDOR_CONFIG": str(config), **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
