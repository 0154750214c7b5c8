"""Shunter behaves as the release that it follows. tests/reference/test_releases.py checks these cases."""

import pytest

import shunter as library
from shunter.release import (
    NEWEST,
    VARIABLE,
    Change,
    Release,
    default_release,
    installed_library,
    parse_release,
)

JOB = 'ClusterId = 1\nProcId = 0\nJobStatus = 1\nJobUniverse = 5\nOwner = "ann"\nRequirements = true\n'
JOB += 'C = C\nD = (D ?: 0) + 1\nN = [g = [s = 1]]\nOsUser = "ann"\n'
ROUTE = "JOB_ROUTER_ROUTE_A @=end\nTargetUniverse = 5\n{}\n@end\nJOB_ROUTER_ROUTE_NAMES = A\n"
NOT_ROUTED = "not routed"

# Settings, a route's statements, the release from which the routed job's `X` differs, and its two values.
ROUTED = [
    ("L = a\nL += b\nL +,= c", 'SET X "$(L)"', "25.11.0", '"c"', '"a b,c"'),
    ("L +&&= a\nL +&&= b\nL +||= c", 'SET X "$(L)"', "25.11.0", '"c"', '"a && b || c"'),
    ("L = a", 'L += b\nv +,= 1\nv +,= 2\nSET X "$(L);$(v)"', "25.11.0", NOT_ROUTED, '"a b;1,2"'),
    ("if version >= 25.10\nL = 1\nelse\nL = 0\nendif", "SET X $(L)", "25.10.0", "0", "1"),
    ("", "if version >= 25.0\nSET X 1\nelse\nSET X 0\nendif", "25.0.0", "0", "1"),
    ("", "EVALSET X C ?: 5", "25.13.2", None, "5"),
    ("", "EVALSET X D", "25.13.2", None, "1"),
    ("", 'EVALSET X versionge("2", "1")', "25.13.2", "error", "true"),
    ("", "EVALSET X 1 + undefined ? : 2", "25.13.2", "2", "3"),
    ("", 'SET X "a$INT(MY.Missing)b"', "25.13.2", NOT_ROUTED, '"ab"'),
    ("", 'SET X "$CHOICE(MY.Missing, a, b)"', "25.13.2", NOT_ROUTED, '"a"'),
    ("F = /d/a.tar.gz", 'SET X "$BASENAME(F,.gz)"', "24.12.4", '"F,.gz"', '"a.tar"'),
    ("", 'EVALSET X N["g"].s', "24.0.0", None, "undefined"),
    ("", 'EVALSET X N["g"]["s"] + N.g.s', "24.0.0", None, "2"),
]
# Commands, an attribute, the release from which it differs, and part of its text before and after.
SUBMITTED = [
    ("", "RequestMemory", "25.2.1", "MemoryUsage", "128"),
    ("", "RequestDisk", "25.2.1", "DiskUsage", "TransferInputSizeMB"),
    ("", "SubmitVersion", "25.10.1", None, "$CondorVersion: 25."),
    ("", "Requirements", "25.12.2", '") && (TARGET.Disk >= RequestDisk)', "|| (TARGET.Disk >= RequestDisk)"),
    ('+X = "[$(JobListId)]"', "X", "25.10.1", "[]", "[1]"),
    ("request_disk = 1M\nretry_request_disk = 2M", "TransformBody_RequestDisk", "25.10.1", None, "2048"),
    ("request_memory = 1G\nretry_request_memory = 2G", "TransformOnEvict", "25.2.1", None, "RequestMemory"),
    ("shell = date", "Cmd", "24.7.3", "/bin/true", "/bin/sh"),
    ("project_name = p", "ProjectName", "25.6.1", None, "p"),
    ("submit_event_notes_attrs = a", "SubmitEventNotesAttrs", "25.11.0", None, "a"),
    (
        "container_image = /i/a-1.sif\ncontainer_is_common = true",
        "CommonInputCatalogs",
        "25.13.2",
        None,
        "container_1b46faf5",
    ),
]
RELEASES = ["24.0", "25.0", "25.7", str(NEWEST)]


def expected(version, first, before, after):
    return after if parse_release(version) >= parse_release(first) else before


def attribute(output, name):
    return dict(line.split(" = ", 1) for line in output.split("\n") if line).get(name)


@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.parametrize(("settings", "statements", "first", "before", "after"), ROUTED)
def test_routed_jobs(shunter, write, version, settings, statements, first, before, after):
    # Syntax trees are cached by their text, for a process follows one release.
    statements = statements.replace("? :", "?" + " " * (1 + RELEASES.index(version)) + ":")
    site = write("site.conf", f"{settings}\n{ROUTE.format(statements)}")
    result = shunter("route", "--htcondor", version, "-c", site, write("job.ad", JOB))
    found = attribute(result.out, "X") if result.out else NOT_ROUTED
    assert found == expected(version, first, before, after)


@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.parametrize(("commands", "name", "first", "before", "after"), SUBMITTED)
def test_submitted_jobs(shunter, write, version, commands, name, first, before, after):
    file = write("job.sub", f"executable = /bin/true\n{commands}\nqueue\n")
    text = attribute(shunter("submit", "--dry-run", "--htcondor", version, file).out, name)
    part = expected(version, first, before, after)
    assert text is None if part is None else part in text


def test_a_command_of_a_later_release_is_named(shunter, write):
    file = write("job.sub", "executable = /bin/true\nshell = date\nqueue\n")
    assert (
        "`shell` is no command in HTCondor 24.0.24"
        in shunter("submit", "--dry-run", "--htcondor", "24.0", file).err
    )


def test_an_appended_route_is_not_dropped(shunter, write):
    site = ROUTE.format('REQUIREMENTS Owner == "ann"') + "JOB_ROUTER_ROUTE_B = TargetUniverse = 5\n"
    arguments = (
        "route",
        "-c",
        write("site.conf", site + "JOB_ROUTER_ROUTE_NAMES += B\n"),
        write("job.ad", JOB),
    )
    new, old = shunter(*arguments), shunter(*arguments, "--htcondor", "25.0")
    assert (attribute(new.out, "RouteName"), new.err) == ('"A"', "")
    assert attribute(old.out, "RouteName") == '"B"'
    assert "in HTCondor 25.0.14, `+=` replaces" in old.err


OLD_ROUTES = """\
JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true
JOB_ROUTER_ENTRIES = [ Name = "Old"; TargetUniverse = 5; Requirements = true ]
JOB_ROUTER_ROUTE_A = TargetUniverse = 5
JOB_ROUTER_ROUTE_NAMES = {}
"""


@pytest.mark.parametrize("names", ["", "Old A", "*, A"])
@pytest.mark.parametrize("command", ["route", "check"])
def test_old_routes_that_24_0_runs_are_never_dropped(shunter, write, command, names):
    jobs = [write("job.ad", JOB)] if command == "route" else []
    result = shunter(command, "--htcondor", "24.0", "-c", write("site.conf", OLD_ROUTES.format(names)), *jobs)
    assert result.status
    assert "error[old-syntax]: HTCondor 24.0.24 runs the old-syntax routes" in result.out + result.err


@pytest.mark.parametrize(("version", "names"), [("24.0", "A"), ("25.0", "A")])
def test_old_routes_that_are_not_run_are_a_warning(shunter, write, version, names):
    site = write("site.conf", OLD_ROUTES.format(names))
    result = shunter("route", "--htcondor", version, "-c", site, write("job.ad", JOB))
    assert (result.status, attribute(result.out, "RouteName")) == (0, '"A"')


def test_routers_of_one_process_can_follow_different_releases(write):
    site = write(
        "site.conf",
        "L = 1\nL +*= 2\n" + ROUTE.format("EVALSET X C ?: 5\nSET Y $(L)"),
    )
    (job,) = library.read_ads(write("job.ad", JOB))
    routers = [library.load_router(site, htcondor=version) for version in ("25.0", "25.14", "25.0")]
    ads = [router.route(job).ad for router in routers]
    assert [(ad.text("X"), ad.text("Y")) for ad in ads] == [(None, "2"), ("5", "1 * 2"), (None, "2")]


def test_stand_ins_and_eval_take_the_option(shunter, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    assert shunter("config-val", "--htcondor", "25.0.3", "CONDOR_VERSION").out == "25.0.3\n"
    assert shunter("eval", "--htcondor", "25.0", "[a = a].a").status == 2
    assert shunter("eval", "[a = a].a").out == "undefined\n"


@pytest.mark.parametrize("version", ["25", "23.0", "latest", "25.0.1.2"])
def test_what_is_no_release_is_refused(shunter, version):
    result = shunter("eval", "--htcondor", version, "1")
    assert (result.status, result.out) == (2, "")
    assert "name 24.0 or a later release" in result.err


def test_a_backport_counts_only_in_its_series():
    having = ["24.0.19", "24.12.19", "25.0.9", "25.8.2", "26.0.1"]
    lacking = ["24.0.18", "24.5.1", "25.0.8", "25.7.2"]
    found = [each for each in having + lacking if parse_release(each).has(Change.EXECUTE_DURATION_FROM_START)]
    assert found == having


def test_the_installed_release_is_the_default(tmp_path, monkeypatch):
    for name in ("bin/condor_version", "lib64/libcondor_utils_25_0_7.so"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv(VARIABLE)
    installed_library.cache_clear()
    try:
        assert default_release() == Release(25, 0, 7)
    finally:
        installed_library.cache_clear()


@pytest.mark.parametrize(("version", "is_refused"), [("25.13", False), ("25.14", True)])
def test_a_second_queue_line(shunter, write, version, is_refused):
    result = shunter(
        "submit", "--dry-run", "--htcondor", version, write("job.sub", "executable = a\nqueue\nqueue\n")
    )
    assert (result.out.count("ProcId"), "refuses a file with a second `queue`" in result.err) == (
        2,
        is_refused,
    )
