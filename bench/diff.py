"""`diff` beside two runs of condor_job_router_info, and `test` on a large suite."""

from collections.abc import Callable, Iterator
from pathlib import Path

from bench import workload
from bench.measure import SHUNTER, Cost, measure, print_table, scratch_folder
from bench.route import cell, reference_cost
from tests.reference import tools

SIZES = (1000, 10_000, 50_000)
MANY_JOBS = 500_000
CASES = 1000


def _one_route(site: str) -> str:
    return site.replace("RequestGPUs >= 1", "RequestGPUs >= 2")


def _every_job(site: str) -> str:
    """Each job's environment differs in a way of its own, and many jobs' directives change."""
    return _one_route(site) + 'ROUTED_JOB_MAX_TIME = 2880\nCONDORCE_PILOT_JOB_ENV = "SITE_NAME=example"\n'


Edits = dict[str, Callable[[str], str]]

EXTREMES: Edits = {"one route": _one_route, "every job": _every_job}
USUAL: Edits = {
    "nothing": lambda site: site + "# A comment.\n",
    "a VO's route": lambda site: site.replace('VOName == "vo03"', 'VOName == "vo04"'),
    "the default memory": lambda site: site.replace("default_maxMemory = ", "default_maxMemory = 1"),
    "the default time": lambda site: site + "ROUTED_JOB_MAX_TIME = 2880\n",
    "the environment": lambda site: site + 'CONDORCE_PILOT_JOB_ENV = "SITE_NAME=example"\n',
}


def _diff_cost(scratch: Path, jobs: Path, count: int, runs: int) -> Cost:
    (host := scratch / "host.conf").write_text(tools.HOST_SETTINGS)
    paths = ["--old", host, "--old", scratch / "old.conf", "--new", host, "--new", scratch / "site.conf"]
    cost = measure([SHUNTER, "diff", *paths, jobs], runs=runs, output=scratch / "report", statuses=(0, 1))
    assert f" {count:,} jobs" in (scratch / "report").read_text().partition("\n")[0]
    return cost


def _speed(scratch: Path, count: int, routes: int, edits: Edits) -> Iterator[tuple[object, ...]]:
    jobs, site = workload.write_pilots(scratch / "jobs.ads", count), workload.site(routes)
    runs = 3 if count <= 1000 else 1
    (scratch / "old.conf").write_text(site)
    (scratch / "site.conf").write_text(site)
    before = reference_cost(scratch, jobs, count, runs)
    for name, edit in edits.items():
        (scratch / "site.conf").write_text(edit(site))
        after = reference_cost(scratch, jobs, count, runs)
        both = Cost(before.cpu + after.cpu, before.wall + after.wall, max(before.megabytes, after.megabytes))
        yield f"{count:,}", routes, name, cell(both), cell(_diff_cost(scratch, jobs, count, runs), both)


def _rows(scratch: Path) -> Iterator[tuple[object, ...]]:
    for count in SIZES:
        yield from _speed(scratch, count, 50, USUAL)
    for routes in (2, 50):
        yield from _speed(scratch, SIZES[-1], routes, EXTREMES)
    yield _memory(scratch)


def _memory(scratch: Path) -> tuple[object, ...]:
    """The reference is left out, since it holds every job in memory."""
    jobs = workload.write_pilots(scratch / "jobs.ads", MANY_JOBS)
    (scratch / "old.conf").write_text(workload.site(50))
    (scratch / "site.conf").write_text(_every_job(workload.site(50)))
    return f"{MANY_JOBS:,}", 50, "every job", "", cell(_diff_cost(scratch, jobs, MANY_JOBS, 1))


def _suite(scratch: Path) -> Iterator[tuple[object, ...]]:
    """Every case is traced here, since each is unlike the others and a branch stays out of reach."""
    names = "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"
    branch = "EVALMACRO is_huge maxMemory > 100000\nif $(is_huge)\nSET Huge true\nendif"
    transform = f"JOB_ROUTER_TRANSFORM_Huge @=end\n{branch}\n@end\n{names} = $({names}) Huge\n"
    (site := scratch / "site.conf").write_text(workload.site(50) + transform)
    cases = (
        f'[[case]]\njob = {{ x509UserProxyVOName = "vo{n % 16 * 3:02}", maxMemory = {n} }}\n'
        f'route = "Group{n % 16 * 3}"\nattributes.RequestMemory = {n}\nsbatch = "--mem={n}"\n'
        for n in range(1, CASES + 1)
    )
    (suite := scratch / "cases.toml").write_text("".join(cases))
    yield f"{CASES:,}", 50, cell(measure([SHUNTER, "test", "-c", site, suite]))


def main() -> None:
    with scratch_folder() as scratch:
        header = ["Jobs", "Routes", "The edit changes", "HTCondor, two runs", "`diff`"]
        print_table(header, _rows(scratch))
        print_table(["Cases", "Routes", "`test`"], _suite(scratch))


if __name__ == "__main__":
    main()
