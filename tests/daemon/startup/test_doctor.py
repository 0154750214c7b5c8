"""What `shunter doctor` says where there is no HTCondor. The live tests have the rest."""

import os
import sys
from pathlib import Path

from shunter.daemon.startup import doctor


def test_without_a_configuration(shunter, installed):
    (installed / "condor_config").unlink()
    result = shunter("doctor")
    assert (result.status, result.err) == (1, "")
    assert result.out.startswith("1 check failed.\n\n  FAILED  configuration  cannot read ")
    assert "none is saved, so no new job is routed" in result.out


def test_a_slip_does_not_hide_a_missing_library(shunter, installed, monkeypatch):
    monkeypatch.setenv("SHUNTER_BINDINGS", str(installed))
    (installed / "config.d/90-slip.conf").write_text("JOB_ROUTER_MAX_JOBS 100\x1b[2J\n")
    result = shunter("doctor")
    assert result.out.startswith("2 checks failed.\n")
    assert "90-slip.conf:1: `JOB_ROUTER_MAX_JOBS 100\\x1b[2J` is not an assignment" in result.out
    assert "repair: `SHUNTER_BINDINGS` is " in result.out


def test_job_router_must_name_the_daemon_and_not_the_command(shunter, installed):
    setting, command = installed / "config.d/99-shunter.conf", Path(sys.executable).with_name("shunter")
    setting.write_text(f"JOB_ROUTER = {command}\n")
    assert "is the command-line tool, not the daemon" in shunter("doctor").out
    setting.write_text(f"JOB_ROUTER = {command}-router\n")
    assert "`JOB_ROUTER` names" not in shunter("doctor").out


def test_code_that_only_its_owner_can_read_is_reported(tmp_path):
    (folder := tmp_path / "venv").mkdir(mode=0o700)
    first = doctor._permissions(folder / "doctor.py")
    assert ("others can change" if os.getuid() else "cannot read") in first.message
    assert first.message.endswith(str(folder))
