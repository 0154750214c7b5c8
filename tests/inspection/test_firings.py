import pytest

from shunter.inspection.firings import FiringReport
from shunter.policy.forecast import forecast
from shunter.policy.rules import JobPolicy
from shunter.routing.loading import read_config
from tests.policy.test_forecast import CONTEXT, job

HOLD = "SYSTEM_PERIODIC_HOLD"
CE_REASON = "CE job removed by SYSTEM_PERIODIC_REMOVE due to "


@pytest.fixture
def report_on(write):
    def report(settings, **attributes):
        config = read_config([write("site.conf", settings)])
        found = forecast(JobPolicy(config), job(**attributes), CONTEXT)
        return FiringReport(found, config, found.span)

    return report


def test_a_stock_clause_is_told_by_its_reason_and_its_setting(report_on):
    report = report_on("", RoutedToJobId='"2.0"', NumJobStarts=1)
    assert report.summary(CE_REASON + "retries.") == "by SYSTEM_PERIODIC_REMOVE due to retries"
    assert report.remedy() == "override ENABLE_JOB_RETRIES (now false) in /etc/condor-ce/config.d"
    assert (
        report.evidence()[1].text == "`$(ENABLE_JOB_RETRIES) =!= true` is true: ENABLE_JOB_RETRIES is false"
    )


def test_a_stock_clause_with_no_setting_is_itself_overridden(report_on):
    assert report_on("", JobStatus=5).remedy() == "override REMOVE_CLAUSE_1 in /etc/condor-ce/config.d"


def test_the_ces_reason_does_not_stand_for_a_sites_clause(report_on):
    report = report_on("SYSTEM_PERIODIC_REMOVE = $(SYSTEM_PERIODIC_REMOVE) || Size > 1", Size=2)
    assert report.summary(CE_REASON + "input files missing.").endswith("site.conf:1: `Size > 1` was true")


def test_a_sites_own_reason_leads(report_on):
    report = report_on(f'{HOLD} = Size > 1\n{HOLD}_REASON = "too large"', Size=2)
    assert report.summary("too large") == f"by {HOLD} at site.conf:1: too large"


@pytest.mark.parametrize(
    ("settings", "clause", "remedy"),
    [
        (f"MOST = 1\n{HOLD} = Size > $(MOST)", "Size > $(MOST)", "change MOST (now 1) at site.conf:1"),
        (
            f"MOST = 2-1\n{HOLD} = Size > $INT(MOST)",
            "Size > $INT(MOST)",
            "change MOST (now 1) at site.conf:1",
        ),
        (f"{HOLD} = Size > $(MOST:1)", "Size > $(MOST:1)", "set MOST (now 1)"),
        (
            f"ON = true\n{HOLD} = $(ON) && Size > 1",
            "$(ON) && Size > 1",
            "change ON (now true) at site.conf:1",
        ),
        (
            f"A = 9\nB = 1\nBIG = Size > $(B)\n{HOLD} = Size > $(A) || $(UNSET) $(BIG)",
            "Size > $(B)",
            "change B (now 1) at site.conf:2",
        ),
        (f"{HOLD} = Size < $(HOUR)", "Size < 3600", "change the rule"),
        (f"A = 1\nN = A\n{HOLD} = Size > $($(N))", "Size > 1", "change the rule"),
        (f"A = 1\n{HOLD} = Chain || Size < $(A)", "Size > 0 && Size > 1 && Size < 3", "change the rule"),
    ],
)
def test_only_the_settings_in_the_clause_that_fires_are_named(report_on, settings, clause, remedy):
    report = report_on(settings, Size=2, Chain="Size > 0 && Size > 1 && Size < 3")
    assert (report.summary().split("`")[1], report.remedy()) == (clause, remedy)


def test_a_jobs_own_rule_needs_no_reload(report_on):
    assert report_on("", PeriodicRemove="true").prevention() == "edit its PeriodicRemove"
