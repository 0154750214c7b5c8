"""One submit file through `condor_submit -dry-run` and through Shunter."""

import os
import pwd
import re
from unittest import mock

from shunter.config.loader import load_installed
from shunter.diagnostics import ShunterError
from shunter.release import parse_release
from shunter.sources import Sources
from shunter.submit.host import Submitter
from shunter.submit.reader import read_submit
from tests.reference import tools

# condor_submit refuses root.
USER = pwd.getpwuid(os.getuid() or 1)
AS_USER = {} if os.getuid() else {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []}
TIME_AND_VERSION = ("qdate", "enteredcurrentstatus", "condorversion", "condorplatform", "submitversion")


def environment_for(folder, extra):
    config = folder / "condor_config"
    if not config.exists():
        # Given a collector, even a dry run would ask it for the schedd.
        settings = "COLLECTOR_HOST =\nFILESYSTEM_DOMAIN = ce.example.org\nARCH = X86_64\n"
        # 25.14 wants an address for the credential daemon, which it does not use, and one `queue` line.
        tools.root_config(
            folder, settings + "CREDD_HOST = 127.0.0.1:9620\nSUBMIT_PREVENT_MULTI_QUEUE = false\n"
        )
    return {"PATH": os.defpath, "CONDOR_CONFIG": str(config), **extra}


def theirs(path, extra_environment):
    """The jobs' lines by lower-case name, or the message with which the file was refused."""
    environment = environment_for(path.parent, extra_environment)
    done = tools.run(
        "condor_submit",
        # As if the credential daemon had the tokens that the file asks for.
        *("-dry-run:oauth=1", "-", path.name),
        config=environment["CONDOR_CONFIG"],
        env=environment,
        cwd=path.parent,
        **AS_USER,
    )
    if done.returncode:
        return done.stderr.strip() or done.stdout
    # A cluster's ad comes first, and then how each job differs from it.
    jobs, cluster = [], {}
    for line in done.stdout.split("\n"):
        if found := re.fullmatch(r"\.*(\w+)=(.*)", line):
            name, text = found.groups()
            if name == "ClusterId":
                current = cluster = {}
            elif name == "ProcId":
                jobs.append(current := dict(cluster))
            current[name.lower()] = f"{name} = {text}"
    return jobs


def ours(path, extra_environment):
    submitter = Submitter(USER.pw_name, "ce.example.org", str(path.parent), 0)
    with mock.patch.dict(os.environ, environment_for(path.parent, extra_environment), clear=True):
        try:
            config = load_installed("SUBMIT", sources=Sources(release=parse_release(tools.release())))
            jobs = read_submit(
                path.read_text(encoding="utf-8"), path.name, submitter=submitter, config=config
            )
            return [{key: "".join(line) for key, line in job.ad.pairs()} for job in jobs]
        except ShunterError as error:
            return str(error)


def differences(expected, actual):
    """What differs between two results. Two refusals agree."""
    if isinstance(expected, str) or isinstance(actual, str):
        refusals = [result for result in (expected, actual) if isinstance(result, str)]
        return (
            []
            if len(refusals) == 2
            else [f"only {'they' if refusals[0] is expected else 'we'} refuse: {refusals[0]}"]
        )
    if len(expected) != len(actual):
        return [f"{len(expected)} jobs against our {len(actual)}"]
    return [
        f"job {index}: theirs {wanted.get(key)!r}, ours {got.get(key)!r}"
        for index, (wanted, got) in enumerate(zip(expected, actual, strict=True))
        for key in sorted({*wanted, *got}.difference(TIME_AND_VERSION))
        if wanted.get(key) != got.get(key)
    ]
