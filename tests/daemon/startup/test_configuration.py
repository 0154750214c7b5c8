"""Which configuration the daemon starts on."""

import os
import shutil
from pathlib import Path

import pytest

from shunter.daemon.health import ConfigState
from shunter.daemon.schedd.site import Site
from shunter.daemon.startup.configuration import configuration_at_start, installed_configuration, why_halted
from shunter.daemon.startup.saved import has_new_failure, saved_path, write_saved
from shunter.diagnostics import ShunterError
from tests.daemon.world import ad

JOB = ad(ClusterId=1, ProcId=0, Owner="alice", JobStatus=1, JobUniverse=5)
SECOND_SCHEDD = "JOB_ROUTER_SCHEDD2_SPOOL = /usr\n"
SLIPS = {
    "stale route name": "JOB_ROUTER_ROUTE_NAMES = Old_Gpu Cpu",
    "no equals sign": "JOB_ROUTER_MAX_JOBS 100",
    "bad number": "JOB_ROUTER_MAX_JOBS = many",
    "bad switch": "JOB_ROUTER_ROUND_ROBIN_SELECTION = perhaps",
    "missing include": "include : /no/such/file",
    "missing command": "include command : /no/such/command",
    "open block": "JOB_ROUTER_ROUTE_Gpu @=end\n  SET A 1\n  UNIVERSE 5",
    "mistyped lock": "JOB_ROUTER_LOCK = /no/such/folder/lock",
    "mistyped folder of locks": "LOCK = /no/such/folder",
    "slash in the name": "JOB_ROUTER_NAME = a/b",
    "mistyped spool": "JOB_ROUTER_SCHEDD1_SPOOL = /no/such/folder",
    "open if": "if true",
    "error line": "error : not on this host",
    "undefined token": "JOB_ROUTER_CREATE_IDTOKEN_NAMES = cms",
    "macro cycle": "JOB_ROUTER_MAX_JOBS = $(A)\nA = $(JOB_ROUTER_MAX_JOBS)",
    "folder as the lock": "JOB_ROUTER_LOCK = /tmp",
    "bad macro under a default": "LOCK = $INT(no no)",
    "bad macro in the host's address": "NETWORK_INTERFACE = $INT(no no)",
    "bad macro in policy": "SYSTEM_PERIODIC_REMOVE = $INT(no no)",
    "bad number in policy": "SYSTEM_MAX_RELEASES = few",
    "output that cannot be kept": "include command into /no/such/file : /bin/echo A = 1",
}


def save():
    write_saved(saved_path(), installed_configuration().recording)


def halted(configuration):
    return why_halted(configuration.state, configuration.errors[0])


def routed(configuration):
    copy = configuration.router.route(JOB).ad
    return [copy.literal(name) for name in ("Queue", "Group", "Extra")]


@pytest.mark.parametrize("slip", SLIPS.values(), ids=SLIPS)
def test_after_a_slip_the_saved_configuration_routes(installed, slip):
    save()
    (installed / "config.d/90-slip.conf").write_text(slip + "\n")
    configuration = configuration_at_start()
    assert (configuration.state, halted(configuration)) == (ConfigState.STALE, "")
    assert configuration.errors[0].span.file.endswith("90-slip.conf")
    assert routed(configuration) == ["short", "astro", 1]
    assert configuration.recording.htcondor == b"A = \xff\n"


def test_the_saved_configuration_needs_none_of_its_files(installed):
    save()
    shutil.rmtree(installed / "config.d")
    for name in "condor_config", "generated", "groups", "extra.xform":
        (installed / name).unlink()
    assert routed(configuration_at_start()) == ["short", "astro", 1]


@pytest.mark.parametrize("slip", SLIPS.values(), ids=SLIPS)
def test_with_none_saved_the_schedds_are_still_found(installed, slip):
    (installed / "config.d/90-slip.conf").write_text(f"{slip}\n{SECOND_SCHEDD}")
    configuration = configuration_at_start()
    assert configuration.state is ConfigState.NONE
    assert "90-slip.conf:" in halted(configuration)
    assert configuration.router.name == "ce"
    assert Site.read(configuration.router.config).target.log == "/usr/job_queue.log"


@pytest.mark.parametrize("slip", ["no setting", "JOB_ROUTER_MAX_JOBS = many", "A @=end", "if true"])
@pytest.mark.parametrize(
    "line", ["include command : {}", "include : {} |", 'include command : "{}"', "LOCAL_CONFIG_FILE = {}|"]
)
def test_a_slip_in_a_commands_output_is_skipped(installed, line, slip):
    (installed / "output").write_text(f"A = 1\n{slip}\n{SECOND_SCHEDD}")
    (installed / "print").write_text(f"echo >>{installed}/runs; cat {installed}/output")
    (installed / "config.d/90-slip.conf").write_text(line.format(f"/bin/sh {installed}/print") + "\n")
    configuration = configuration_at_start()
    assert configuration.state is ConfigState.NONE
    assert "|:2: " in halted(configuration)
    assert Site.read(configuration.router.config).target.log == "/usr/job_queue.log"
    # Once to be refused, and once for all attempts to salvage.
    assert (installed / "runs").read_text() == "\n\n"


@pytest.mark.parametrize("text", ["no setting\n" * 2000, "include command : /usr/bin/seq 2000\n"], ids=len)
def test_a_text_that_is_all_faults_is_skipped_whole(installed, text):
    (installed / "config.d/10-notes.txt").write_text(text)
    configuration = configuration_at_start()
    assert ":1: " in halted(configuration)
    assert [route.name for route in configuration.router.routes] == ["Cpu"]


def test_only_the_faulty_variables_of_the_environment_are_skipped(installed, monkeypatch):
    variables = {"JOB_ROUTER_SCHEDD2_SPOOL": "/usr", "JOB_ROUTER_MAX_JOBS": "many", "LOCK": "/no/such/folder"}
    for name, text in variables.items():
        monkeypatch.setenv(f"_CONDOR_{name}", text)
    configuration = configuration_at_start()
    assert "`JOB_ROUTER_MAX_JOBS` must be an integer" in halted(configuration)
    site = Site.read(configuration.router.config)
    assert (site.target.log, site.lock) == ("/usr/job_queue.log", f"{installed}/ceLock")


def test_a_lost_file_of_persistent_settings_is_skipped(installed):
    (installed / "index").write_text("RUNTIME_CONFIG_ADMIN = gone\n")
    (installed / "config.d/90-persistent.conf").write_text(
        f"ENABLE_PERSISTENT_CONFIG = true\nJOB_ROUTER_CONFIG = {installed}/index\n"
    )
    assert "index:1: cannot read" in halted(configuration_at_start())


def test_an_id_that_no_account_can_have_is_a_slip(installed, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    (installed / "config.d/90-slip.conf").write_text("CONDOR_IDS = 99999999999.1\n")
    with pytest.raises(ShunterError, match=":1: `CONDOR_IDS` is not"):
        installed_configuration()


def test_a_file_that_cannot_be_read_is_skipped(installed):
    (installed / "config.d/10-dangling.conf").symlink_to("nowhere")
    configuration = configuration_at_start()
    assert "10-dangling.conf" in halted(configuration)
    assert [route.name for route in configuration.router.routes] == ["Cpu"]


def test_a_damaged_saved_file_is_reported_beside_the_slip(installed):
    save()
    Path(saved_path()).write_text("{")
    (installed / "config.d/90-slip.conf").write_text("JOB_ROUTER_ROUTE_NAMES = Old_Gpu\n")
    configuration = configuration_at_start()
    assert "Old_Gpu" in halted(configuration)
    assert "it is damaged" in configuration.errors[-1].message


@pytest.mark.parametrize("more", ["", "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Missing\n"])
def test_an_empty_route_list_is_obeyed(installed, more):
    save()
    (installed / "config.d/90-stop.conf").write_text(f"JOB_ROUTER_ROUTE_NAMES =\n{more}")
    configuration = configuration_at_start()
    assert (configuration.state, configuration.router.routes) == (ConfigState.CURRENT, [])


def test_a_lost_file_of_routes_is_no_order_to_stop(installed):
    save()
    (installed / "config.d/50-routes.conf").unlink()
    assert routed(configuration_at_start()) == ["short", "astro", 1]


def test_without_a_root_file_or_a_saved_one_there_is_no_start(installed):
    (installed / "condor_config").unlink()
    with pytest.raises(ShunterError, match="condor_config"):
        configuration_at_start()


@pytest.mark.parametrize(
    ("slip", "is_obeyed"),
    [
        ("JOB_ROUTER_MAX_JOBS = lots", True),
        ("JOB_ROUTER_MAX_JOBS 100", True),
        ("JOB_ROUTER_ROUTE_NAMES $(JOB_ROUTER_ROUTE_NAMES) Cpu", False),
        ("include : /no/such/routes", False),
    ],
)
def test_an_empty_route_list_beside_a_slip(installed, slip, is_obeyed):
    save()
    (installed / "config.d/90-stop.conf").write_text(f"JOB_ROUTER_ROUTE_NAMES =\n{slip}\n")
    configuration = configuration_at_start()
    assert configuration.state is ConfigState.STALE
    assert ("90-stop.conf:1, so routing is stopped" in halted(configuration)) == is_obeyed


def test_a_command_that_begins_to_fail_is_reported_and_not_saved(installed):
    save()
    assert not has_new_failure(installed_configuration().recording)
    (installed / "generated").unlink()
    configuration = installed_configuration()
    assert ["failed with status 1" in finding.message for finding in configuration.router.findings] == [True]
    assert has_new_failure(configuration.recording)
