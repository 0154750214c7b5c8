import contextlib
import os
import subprocess

import pytest

from tests.live.bed.pools import ROUTERS, BatchPool, Ce
from tests.live.bed.realce import RealCe, SitePool, grid_host
from tests.live.sites import CONDOR, SLURM, Pilot

LOG_TAIL = 25


def pytest_addoption(parser):
    parser.addoption(
        "--router",
        choices=ROUTERS,
        default="shunter",
        help="`reference` checks the tests themselves: HTCondor's router must pass the ones that apply to it",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "shunter_only: HTCondor's own router cannot pass this test")
    config.addinivalue_line("markers", "real_ce: uses `start_real_ce`, and so needs the bed to itself")
    if "BED_STATE" not in os.environ:
        raise pytest.UsageError("live tests run in the test bed: python -m tests.live.bed pytest tests/live")


def pytest_terminal_summary(terminalreporter):
    """The bed's Debian suite moves on, so each run says what it ran on."""
    for command in ["condor_version"], ["sinfo", "--version"]:
        terminalreporter.write_line(subprocess.check_output(command, text=True).splitlines()[0])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "start_real_ce" in item.fixturenames:
            item.add_marker("real_ce")
    if config.getoption("router") == "reference":
        items[:] = [item for item in items if not item.get_closest_marker("shunter_only")]


@pytest.fixture
def start_pool(request):
    """Start a pool that lasts until the test ends. A failing test shows the end of its logs."""
    request.node.pools = []
    with contextlib.ExitStack() as stack:

        def start(pool):
            request.node.pools.append(pool)
            return stack.enter_context(pool)

        yield start


@pytest.fixture
def batch(start_pool):
    return start_pool(BatchPool())


@pytest.fixture
def start_ce(start_pool, request):
    tested = request.config.getoption("router")

    def start(settings, batch=None, router=tested):
        return start_pool(Ce(settings, router, batch))

    return start


@pytest.fixture(params=["slurm", "second-schedd"])
def start_site(request, start_ce):
    """Start a CE whose jobs really run: in Slurm, and then behind a second schedd."""

    def start(settings="", **options):
        if request.param == "slurm":
            return start_ce(SLURM + settings, **options)
        return start_ce(CONDOR + settings, request.getfixturevalue("batch"), **options)

    return start


@pytest.fixture
def issuer():
    """The SciTokens issuer of a host with a public name and a host certificate."""
    assert "PYTEST_XDIST_WORKER" not in os.environ, "run `-m real_ce` without `-n`: a host has only one CE"
    with grid_host() as running:
        yield running


@pytest.fixture
def start_real_ce(issuer, start_pool, request):
    """Start HTCondor-CE on its own configuration files, in front of `slurm` or `condor`."""
    tested = request.config.getoption("router")

    def start(batch_system, settings="", router=tested, **options):
        batch = start_pool(SitePool()) if batch_system == "condor" else None
        return start_pool(RealCe(issuer, settings, router, batch, **options))

    return start


@pytest.fixture
def pilot():
    """Submit jobs that run until told to finish, or until the test ends."""
    pilots = []

    def submit(*arguments, **options):
        pilots.append(Pilot(*arguments, **options))
        return pilots[-1]

    yield submit
    for job in pilots:
        job.finish()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for pool in getattr(item, "pools", []):
            for name in ("MasterLog", "SchedLog", "JobRouterLog", "serve.out"):
                if lines := pool.log(name).splitlines()[-LOG_TAIL:]:
                    report.sections.append((f"{pool.folder}/log/{name}", "\n".join(lines)))
    return report
