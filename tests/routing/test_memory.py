"""What the router remembers of earlier jobs stays small, whatever they hold, however many the routes."""

import os
import subprocess
import sys

import pytest

from shunter.classad.eval import compiler
from tests.transform.harness import job, router_of

ROUTES = 50
ROUTE = """\
JOB_ROUTER_ROUTE_R{0} @=end
  REQUIREMENTS Pick == {0}
  SET Note "<$(MY.Text)>"
  EVALSET Label "[$(MY.Text)]"
  RENAME /^Old(.*)/ New\\1
@end
JOB_ROUTER_ROUTE_NAMES = $(JOB_ROUTER_ROUTE_NAMES) R{0}
"""
# The figure that the kernel reports to a parent starts at the parent's own.
PEAK = """
import sys
from shunter.cli.main import main
status = main(sys.argv[1:])
sys.stderr.write(f"{status} " + open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("count", "attributes"),
    [
        pytest.param(200, lambda n: f"a = 1\nmaxMemory = {n}" + "+a" * 1000, id="evaluated"),
        pytest.param(80, lambda n: f"a = 1\nRequestCpus = {n}" + "+a" * 1000, id="pasted"),
        pytest.param(60, lambda n: f"Unread = 0.12345678901234567+{n}" + "+a" * 4000, id="inexact"),
        pytest.param(400, lambda n: f'Text = "{n}{" x" * 30_000}"', id="strings"),
        pytest.param(50, lambda n: "\n".join(f"A{n}_{k} = 1" for k in range(8000)), id="names"),
    ],
)
def test_peak_memory(tmp_path, count, attributes):
    (site := tmp_path / "site.conf").write_text("".join(map(ROUTE.format, range(ROUTES))))
    head = 'JobUniverse = 5\nOwner = "ada"\n'
    jobs = "".join(f"{head}Pick = {n % ROUTES}\n{attributes(n)}\n\n" for n in range(count))
    command = [sys.executable, "-c", PEAK, "route", "-c", site, "-"]
    done = subprocess.run(
        command, input=jobs.encode(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    status, kilobytes = map(int, done.stderr.split())
    assert status == 0
    assert kilobytes < 55_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_stand_in_sorts_more_ads_than_it_holds(tmp_path):
    (site := tmp_path / "site.conf").write_text(
        "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = REQUIREMENTS 1\nMaxJobs = 9999\nMaxIdleJobs = -1\n"
    )
    ids = [*range(1, 1500), 7]
    with (tmp_path / "jobs").open("w") as stream:
        for turn, number in enumerate(ids):
            stream.write(f'{job(f"ClusterId = {number}")}Turn = {turn}\nText = "{"x" * 100_000}"\n\n')
    flags = ["-match-jobs", "-jobads", tmp_path / "jobs", "-route-jobs", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-c", PEAK, "job-router-info", *flags],
        env=os.environ | {"CONDOR_CONFIG": str(site)},
        capture_output=True,
        check=True,
    )
    status, kilobytes = map(int, done.stderr.split())
    with (tmp_path / "out").open() as stream:
        turns = [int(line.split()[-1]) for line in stream if line.startswith("Turn")]
    last_turn = {f"{number}.0": turn for turn, number in enumerate(ids)}
    assert (status, turns) == (0, [last_turn[key] for key in sorted(last_turn)])
    assert kilobytes < 90_000


def test_huge_attributes_are_not_compiled_again_for_every_route(monkeypatch):
    compiled = []
    compile_metered = compiler.compile_metered
    monkeypatch.setattr(
        compiler, "compile_metered", lambda *given: compiled.append(given[1]) or compile_metered(*given)
    )
    router = router_of("".join(map(ROUTE.format, range(10))))
    terms = "+a" * 12_000
    assert router.route(job(f"a = 0\nPick = p + q\np = 4{terms}\nq = 5{terms}")).route.name == "R9"
    assert 1 <= compiled.count("p") <= 3
