import pytest

from shunter import check
from shunter.routing.loading import load_router
from tests.lint.mistakes import MISTAKES
from tests.lint.sites import findings, job_text, site, transform, write

IDS = [f"{each.rule}-{number}" for number, each in enumerate(MISTAKES)]


@pytest.mark.parametrize("mistake", MISTAKES, ids=IDS)
def test_one_finding_on_the_culprit_line(mistake, tmp_path, shunter):
    found = findings(tmp_path, mistake.text, mistake.job)
    assert [(each.rule, each.span.line) for each in found] == [(mistake.rule, mistake.line)]
    assert (found[0].fix is None) == (mistake.repaired is None)
    if mistake.repaired:
        jobs = ["--jobs", write(tmp_path, job_text(mistake.job), "job.ad")] if mistake.job else []
        result = shunter("check", "-c", tmp_path / "site.conf", "--fix", "--unsafe-fixes", *jobs)
        assert (result.status, result.out) == (0, "")
        assert mistake.repaired in (tmp_path / "site.conf").read_text(encoding="utf-8")


def test_two_mistakes_on_one_line(tmp_path):
    found = findings(tmp_path, site("REQUIREMENTS = RequestGPUs >= 1 || CUDACapability != UNDEFINED", ""))
    assert [each.rule for each in found] == ["requirements-equals", "compare-undefined"]
    assert found[0].notes == ("route Route2 is never reached",)


def test_a_quoted_queue_says_what_is_lost(tmp_path):
    (found,) = findings(tmp_path, site('default_queue = "cpu"'))
    assert found.notes == ("as it stands, BatchQueue does not get the value that is meant",)


def test_a_dropped_route_names_its_heirs(tmp_path):
    (found,) = findings(tmp_path, site("REQUIREMENTS xcount > 8", "REQUIREMENTS (", "REQUIREMENTS Big", ""))
    assert found.notes[0].endswith("its jobs go to the first that matches of Route3 and Route4")


def test_a_shadowed_route_comes_with_its_shadow(tmp_path):
    (found,) = findings(
        tmp_path, site("REQUIREMENTS Big", "REQUIREMENTS xcount > 1", "REQUIREMENTS xcount > 8")
    )
    assert found.message == "route Route3 is reached only when route Route2 is full"
    assert [span.line for span, _ in found.related] == [7, 16]


def test_a_write_is_dead_only_if_every_arm_replaces_it(tmp_path):
    arms = "if defined MY.xcount\nSET Site 2\n{}endif"
    assert findings(tmp_path, site("SET Site 1") + transform(arms.format(""), "POST")) == []
    (found,) = findings(tmp_path, site("SET Site 1") + transform(arms.format("else\nDELETE /^Si/\n"), "POST"))
    assert (found.rule, found.span.line) == ("dead-write", 2)


@pytest.mark.parametrize(
    ("body", "rule", "job"),
    [
        ("UNIVERSE vanilla", "needs-targetuniverse", "WantWholeNode = true"),
        ("TargetUniverse = 5", "stock-gpu-test", "RequestGPUs = 1"),
        ("TargetUniverse = 5", "stock-gpu-test", "RequestGPUs = 1\nWantWholeNode = true"),
        ("", "cores-not-forwarded", "RequestCpus = 8"),
        (
            'REQUIREMENTS x509UserProxyVOName == "astro"',
            "proxy-only",
            'AuthTokenIssuer = "https://example.org"',
        ),
    ],
)
def test_a_note_becomes_a_warning_when_a_sample_shows_harm(tmp_path, body, rule, job):
    def severities(job):
        return [
            each.severity for each in findings(tmp_path, site(body), job, notes=True) if each.rule == rule
        ]

    assert (severities(None), severities(""), severities(job)) == (["note"], ["note"], ["warning"])


def test_a_sample_vouches_for_an_attribute(tmp_path):
    text = site("SET BatchQueue partition")
    assert [each.rule for each in findings(tmp_path, text)] == ["bare-word"]
    assert findings(tmp_path, text, 'partition = "gpu"') == []


def test_an_included_file_is_part_of_the_flow(tmp_path):
    rules = write(
        tmp_path, 'SET batch_queue "gpu"\nSET Account "$(account)"\nSET Broken 1 +\n', "common.rules"
    )
    found = findings(tmp_path, site(f"account = sky\ninclude : {rules}"))
    assert [(each.rule, each.span[:2]) for each in found] == [
        ("statement-dropped", (str(rules), 3)),
        ("submit-keyword", (str(rules), 1)),
    ]


def test_junk_in_an_included_file_is_refused_at_load(tmp_path):
    rules = write(tmp_path, "SET Site 1\njunk here\n", "common.rules")
    path = write(tmp_path, site("") + transform(f"include : {rules}", "POST"))
    for found in (load_router([path]).findings, check([path])):
        assert [(each.severity, each.span[:2]) for each in found] == [("error", (str(rules), 2))]


def test_a_fault_of_the_stock_transforms_is_reported_once(tmp_path):
    jobs = write(
        tmp_path, job_text("RequestCpus = 8") + "\n" + job_text("RequestCpus = 8\nBig = true"), "jobs.ads"
    )
    (found,) = check([write(tmp_path, site("REQUIREMENTS Big", ""))], jobs=[jobs])
    assert (found.rule, found.span.line, found.notes) == (
        "cores-not-forwarded",
        1,
        ("the same happens on Route2",),
    )


def test_an_unusual_space_in_an_indent_costs_the_route(tmp_path):
    (found,) = findings(tmp_path, site("REQUIREMENTS Big\n\u00a0 SET Site 1", ""))
    assert found.notes == ("HTCondor would drop route Main: its jobs go to route Route2",)


@pytest.mark.parametrize("body", ['SET Owners "b"', "COPY Owner Owners", 'REQUIREMENTS Owners == "b"'])
def test_a_sample_job_vouches_for_a_name_like_a_known_one(tmp_path, body):
    assert [each.rule for each in findings(tmp_path, site(body), "")] == ["near-miss-name"]
    assert findings(tmp_path, site(body), 'Owners = "b"') == []


def test_a_sample_job_shows_that_a_condition_reads_the_jobs_own_attribute(tmp_path):
    assert findings(tmp_path, site("REQUIREMENTS Big\nEVALSET Big xcount > 4"), "Big = true") == []


def test_a_wrong_end_tag_points_at_its_opener_too(tmp_path):
    (found,) = findings(tmp_path, site("SET Big true").replace("\n@jrt", "\n@end"))
    assert (found.span.line, [span.line for span, _ in found.related]) == (5, [1])
