"""The translate hook in the commands that route files of jobs."""

import json
from pathlib import Path

import pytest

from tests.conftest import run_shunter

JOB = 'ClusterId = 1\nProcId = 0\nOwner = "alice"\nJobStatus = 1\nJobUniverse = 5\nJunk = 1\n'
HOOK = """
echo ran >>$OUT/runs
tee $OUT/input | sed '1,2d; /^Junk/d'
echo 'Site = "hooked"'
echo 'Owner = "bob"'
"""
ROUTE = """JOB_ROUTER_ROUTE_NAMES = A
JOB_ROUTER_ROUTE_A @=end
  GridResource = "batch slurm"
  COPY Site Seen
@end
"""
ALLOWED = "-c", "site.conf", "--allow-commands"


@pytest.fixture
def site(tmp_path, monkeypatch, write_hook):
    monkeypatch.chdir(tmp_path)

    def write(body=HOOK, job=""):
        hook = write_hook(body)
        (tmp_path / "plain.conf").write_text(ROUTE)
        (tmp_path / "site.conf").write_text(
            f"JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_TRANSLATE_JOB = {hook}\n{ROUTE}"
        )
        (tmp_path / "jobs").write_text(JOB + job)
        return hook

    return write


def routed():
    result = run_shunter("route", *ALLOWED, "jobs")
    return result, dict(line.split(" = ", 1) for line in result.out.splitlines() if line)


def test_the_hooks_ad_is_what_the_transforms_start_from_but_the_owner_stays(site, write_hook):
    site()
    _, ad = routed()
    assert [ad.get(name) for name in ("Seen", "Junk", "Owner", "RoutedFromJobId")] == [
        '"hooked"',
        None,
        '"alice"',
        '"1.0"',
    ]
    head = '[ Name = "A"; GridResource = "batch slurm"; TargetUniverse = 9 ]\n------\nClusterId = 1\n'
    assert (write_hook.out / "input").read_text().startswith(head)


@pytest.mark.parametrize(
    ("keyword", "is_run"), [('""', False), ('"other"', False), ('"k"', True), ("7", True)]
)
def test_a_job_can_choose_its_keyword(site, keyword, is_run):
    site(job=f"HookKeyword = {keyword}\n")
    assert ("Seen" in routed()[1]) == is_run


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("echo no such VO >&2; exit 1", "exited with status 1: no such VO"),
        ("true", "printed nothing"),
        ("echo '# comment'", "printed `# comment`: expected `Name = value`"),
        ("echo 'A = 1'", "printed no JobUniverse"),
    ],
)
def test_a_failure_leaves_the_job_unrouted_and_says_why(site, body, problem):
    site(body)
    result, ad = routed()
    assert (result.status, ad) == (1, {})
    assert f"hook K_HOOK_TRANSLATE_JOB {problem}" in result.err


def test_a_missing_hook_is_passed_over_with_a_warning(site):
    site().unlink()
    result, ad = routed()
    assert ad["Junk"] == "1" and "does not exist" in result.err


@pytest.mark.parametrize(
    "command",
    [
        "route -c site.conf jobs",
        "explain -c site.conf jobs",
        "diff --old plain.conf --new site.conf jobs",
        "test -c site.conf cases.toml",
    ],
)
def test_where_it_may_not_run_no_command_goes_on_without_it(site, write_hook, command):
    site()
    Path("cases.toml").write_text('[[case]]\nname = "a"\nroute = "A"\n')
    result = run_shunter(*command.split())
    assert (result.status, result.out) == (2, "")
    assert "site.conf:2" in result.err and "--allow-commands" in result.err
    assert not (write_hook.out / "runs").exists()


def test_explain_shows_what_the_hook_changed(site):
    site()
    lines = run_shunter("explain", *ALLOWED, "jobs").out.splitlines()
    changed = [line.split()[0] for line in lines if line.endswith("site.conf:2 (translate hook)")]
    assert changed == ["Junk", "Site"]
    assert "site.conf:2" in run_shunter("explain", *ALLOWED, "--attr", "Seen", "jobs").out


def test_diff_blames_the_hook_and_runs_it_once(site, write_hook):
    site()
    result = run_shunter(
        "diff", "--old", "plain.conf", "--new", "site.conf", "--allow-commands", "--format", "json", "jobs"
    )
    assert result.status == 1 and "hooked" in json.dumps(json.loads(result.out))
    assert (write_hook.out / "runs").read_text() == "ran\n"


def test_check_runs_no_hook(site, write_hook):
    site()
    assert run_shunter("check", *ALLOWED, "--jobs", "jobs").status == 0
    assert not (write_hook.out / "runs").exists()


def test_check_says_nothing_of_a_routed_ad_that_a_hook_would_change(site):
    site(job='xcount = "x"\n')
    for name, is_reported in ("plain.conf", True), ("site.conf", False):
        Path(name).write_text(Path(name).read_text().replace("COPY Site Seen", "EVALSET Foo xcount * 2"))
        result = run_shunter("check", "-c", name, "--jobs", "jobs")
        assert ("Foo = error" in result.out) == is_reported, result.out


@pytest.mark.parametrize(
    ("setting", "is_reported"),
    [
        ("SITE_HOOK_TRANSLATE = /bin/cat", True),
        ("SIET_HOOK_TRANSLATE_JOB = /bin/cat", True),
        ("SITE_HOOK_TRANSLATE_JOB =", True),
        ("", True),
        ("site_hook_job_cleanup = /bin/cat", False),
        ("SITE_ATTRS_TO_COPY = Cost", False),
    ],
)
def test_check_reports_a_keyword_that_has_no_hook(tmp_path, setting, is_reported):
    (path := tmp_path / "site.conf").write_text(f"JOB_ROUTER_HOOK_KEYWORD = Site\n{setting}\n{ROUTE}")
    result = run_shunter("check", "-c", str(path))
    assert ("no hook is defined for the keyword Site" in result.out) == is_reported
    assert ("not one of that keyword's hooks" in result.out) == (is_reported and "/bin/cat" in setting)
    assert result.status == is_reported
