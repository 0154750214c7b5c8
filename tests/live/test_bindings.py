"""The daemon works on each supported release's client library, and says which one a schedd needs."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.live.bed.pools import REMOVED, Ce, family, htcondor_version, is_long_term, user_folder
from tests.live.sites import (
    ABORTED,
    EXECUTE,
    PARK,
    SUBMITTED,
    TERMINATED,
    TRANSFER,
    in_a_mixed_batch,
    let_router_look,
    mixed,
    routes,
)
from tests.reference.tools import TOOLS

pytestmark = pytest.mark.shunter_only
WHEELS = {"24.0": TOOLS / "wheel-24.0", "25.0": TOOLS / "wheel-25.0", "newest": sysconfig.get_path("platlib")}
SITE = routes(Parked=f"REQUIREMENTS Park\n{PARK}", Far="UNIVERSE VANILLA\nJobShouldBeSandboxed = true")


def wait_for_advice(ce):
    ce.wait_for_log(
        "JobRouterLog", rf"`{sys.prefix}/bin/python\S* -m pip install htcondor=={htcondor_version()}`"
    )


def loaded_libraries(ce):
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in family(ce.router_pid()))
    return set(re.findall(r"(/\S+)/libcondor_utils", maps))


@pytest.mark.parametrize("release", WHEELS)
def test_jobs_run_and_are_removed_through_a_wheel(start_pool, batch, pilot, release):
    ce = Ce(mixed(SITE), batch=batch)
    ce.environment["SHUNTER_BINDINGS"] = str(WHEELS[release])
    start_pool(ce)
    if release == "newest" and is_long_term():
        # The FS handshake of later clients is one that these schedds refuse.
        wait_for_advice(ce)
        return
    with in_a_mixed_batch(ce):
        job, parked = pilot(ce, TRANSFER), pilot(ce, "+Park = true", user="bob")
    job.wait_until_running()
    assert loaded_libraries(ce) == {f"{WHEELS[release]}/htcondor.libs"}
    copy = ce.routed(parked.id)
    parked.command("condor_rm")
    assert batch.wait_for_job(copy.id, JobStatus=REMOVED)["RemoveReason"].startswith("JobRouter")
    parked.wait_for_event(ABORTED)
    job.finish().wait_until_done()
    assert (job.folder / "result").read_text() == "result\n"
    assert job.events() == [SUBMITTED, EXECUTE, TERMINATED]


def test_the_installed_bindings_come_before_the_wheel(start_ce):
    ce = start_ce(SITE)
    let_router_look(ce)
    assert loaded_libraries(ce) == {"/usr/lib"}


def test_installed_bindings_that_fail_the_self_test_give_way_to_the_wheel():
    prefix = user_folder()
    (prefix / "bin").mkdir()
    shutil.copy("/bin/true", prefix / "bin/condor_version")
    (prefix / "lib").mkdir()
    (prefix / "lib/libcondor_utils_25_0_13.so").touch()
    for package in "classad2", "htcondor2":
        (folder := prefix / "lib64/python3.9/site-packages" / package).mkdir(parents=True)
        (folder / "__init__.py").write_text("import os; os.abort()")
    code = (
        "from shunter.daemon.schedd.installation import *; print(*bindings.folders(), find_library().folder)"
    )
    tried = Ce("").run(sys.executable, "-c", code, variables={"PATH": str(prefix / "bin")}).stdout.split()
    assert tried == [str(folder.parent), WHEELS["newest"], WHEELS["newest"]]


def test_a_wheel_that_the_schedd_refuses_names_the_one_to_install(start_ce):
    ce = start_ce(SITE + "JOB_ROUTER.SEC_CLIENT_AUTHENTICATION_METHODS = KERBEROS\n", router=None)
    ce.environment["SHUNTER_BINDINGS"] = str(
        WHEELS["25.0" if htcondor_version().startswith("24") else "24.0"]
    )
    with ce.serve():
        wait_for_advice(ce)
