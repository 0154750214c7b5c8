"""What `diff` says of changes before and after the route."""

from shunter.config.defaults import tables
from tests.sites import job, slurm_routes

ROUTES = slurm_routes(A="REQUIREMENTS ClusterId < 9")


def changes(report):
    return {
        each["name"]: [
            (one["old"], one["new"], one["jobs"], one["cause"]["span"]["line"]) for one in each["examples"]
        ]
        for each in report["policy"]
    }


def test_a_rule_that_would_remove_every_running_job_is_a_difference(diff, tmp_path):
    result = diff(ROUTES, ROUTES + "SYSTEM_PERIODIC_REMOVE = JobStatus == 2\n", job(), "--html", "page.html")
    assert result.status == 1
    assert result.out.startswith("1 of 1 job and 1 setting changed\n  1 treated differently by the schedd\n")
    assert "removed after 3 d -> removed at once  job 1.0" in result.out
    assert "\nSettings\n  SYSTEM_PERIODIC_REMOVE " in result.out
    assert "<h2>Policy</h2>" in (tmp_path / "page.html").read_text()


def test_a_rule_that_stops_parsing_is_a_difference_and_a_warning(diff):
    result = diff(ROUTES, ROUTES + "SYSTEM_PERIODIC_REMOVE = (JobStatus == 5\n", job())
    assert (result.status, "removed after 1 d -> left alone" in result.out) == (1, True)
    assert "SYSTEM_PERIODIC_REMOVE does not parse" in result.err


def test_a_named_rule_counts_the_jobs_of_the_history_that_it_would_have_held(report):
    rule = "SYSTEM_PERIODIC_HOLD_NAMES = Big\nSYSTEM_PERIODIC_HOLD_Big = MemoryUsage > 4000\n"
    jobs = "".join(job(n, JobStatus=4, NumJobStarts=1, QDate=n, MemoryUsage=1000 * n) for n in range(1, 8))
    found = report(ROUTES, ROUTES + rule, jobs)
    assert (found["changed"], [each["name"] for each in found["settings"]]) == (
        3,
        ["SYSTEM_PERIODIC_HOLD_Big"],
    )
    assert changes(found) == {"once running": [("removed after 3 d", "held at once", 3, 8)]}


def test_a_macro_in_a_stock_rule_is_blamed_for_the_change(report):
    found = report(ROUTES, ROUTES + "ROUTED_JOB_MAX_TIME = 60\n", job(1) + job(2, maxWallTime=5))
    assert changes(found) == {"once running": [("removed after 3 d", "removed after 1 h", 1, 7)]}


def test_unrouted_jobs_are_counted_once(diff):
    rule = "SYSTEM_PERIODIC_HOLD = ClusterId == 9 && time() - QDate >= 60\n"
    out = diff(ROUTES, ROUTES + rule, job(1) + job(9) + job(10)).out
    assert out.split("\n\n")[0].split("\n")[1:] == [
        "  1 treated differently by the schedd",
        "  1 routed as before",
        "  1 not routed, as before",
    ]
    assert "while idle: 1 job on (not routed)" in out


def test_spacing_and_ignored_settings_are_no_difference(diff):
    old = ROUTES + "SYSTEM_PERIODIC_HOLD = a > 1 && b\n"
    assert diff(old, ROUTES + "SYSTEM_PERIODIC_HOLD = a > 1 && \\\n   b\n", job()).status == 0
    assert diff(old, ROUTES, job(a=2, b="true"), "--ignore", "SYSTEM_PERIODIC_HOLD").status == 0


def test_a_job_that_htcondors_first_stage_loses_is_blamed_on_the_condition(diff):
    out = diff(ROUTES, slurm_routes(A="REQUIREMENTS MY.ClusterId < 9"), job()).out
    assert "1 no longer routed" in out
    assert "new.conf:4  HTCondor's router passes it over" in out


def test_settings_that_need_an_unknown_default_do_not_stop_a_comparison(diff, shunter, monkeypatch):
    monkeypatch.setattr(tables, "tables_of", lambda release: None)
    old = ROUTES + (
        "SYSTEM_PERIODIC_HOLD = time() - QDate > $(StartIdleTime)\n"
        "APPEND_REQUIREMENTS = a > $(StartIdleTime)\n"
        "use FEATURE : AssignAccountingGroup(/etc/groups)\n"
    )
    result = diff(old, old, job())
    assert (result.status, "SYSTEM_PERIODIC_HOLD is not taken into account" in result.err) == (0, True)
    assert "SYSTEM_PERIODIC_HOLD " in diff(old, old.replace("QDate > ", "QDate > 2 * "), job()).out
    explained = shunter("explain", "-c", "old.conf", "jobs.ads")
    assert (explained.status, "SYSTEM_PERIODIC_HOLD is not taken into account" in explained.out) == (0, True)
