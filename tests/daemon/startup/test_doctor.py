"""What `shunter doctor` says where there is no HTCondor. The live tests have the rest."""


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
