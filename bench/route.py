"""`route` and `job-router-info` beside condor_job_router_info, on a stock CE."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import workload
from bench.measure import SHUNTER, Cost, measure, print_table, scratch_folder
from tests.reference import tools

ROUNDS = 5


def count_routed(path: Path) -> int:
    with path.open("rb") as stream:
        return sum(line.startswith(b"RouteName = ") for line in stream)


def stand_in_cost(program: list[object], scratch: Path, jobs: Path, count: int, runs: int) -> Cost:
    """Runs `program` as condor_job_router_info, on the site in `scratch`."""
    config, out = tools.stock_ce_config(scratch, scratch / "site.conf"), scratch / "stand-in.ads"
    flags = ["-match-jobs", "-ignore-prior-routing", "-jobads", jobs, "-route-jobs", out]
    cost = measure([*program, *flags], {"CONDOR_CONFIG": config}, runs=runs)
    assert count_routed(out) == count
    out.unlink()
    return cost


def reference_cost(scratch: Path, jobs: Path, count: int, runs: int) -> Cost:
    return stand_in_cost([tools.program("condor_job_router_info")], scratch, jobs, count, runs)


def route_cost(scratch: Path, jobs: Path, count: int, runs: int, processes: int = 1) -> Cost:
    (host := scratch / "host.conf").write_text(tools.HOST_SETTINGS)
    out = scratch / "routed.ads"
    options = ["-c", host, "-c", scratch / "site.conf", "--processes", processes]
    cost = measure([SHUNTER, "route", *options, jobs], runs=runs, output=out)
    assert count_routed(out) == count
    # Replacing a large file takes time, which the next run is not to pay.
    out.unlink()
    return cost


def cell(cost: Cost, reference: Cost | None = None) -> str:
    ratio = f" ({reference.cpu / cost.cpu:.1f}x)" if reference else ""
    return f"{cost.cpu:.3f} s{ratio}, {cost.megabytes:,.0f} MB"


def _rows(scratch: Path) -> Iterator[tuple[object, ...]]:
    for count in (1, 1000, 50_000):
        jobs = workload.write_pilots(scratch / "jobs.ads", count)
        runs = 3 if count > 1 else 20
        for routes in (2, 50):
            (scratch / "site.conf").write_text(workload.site(routes))
            reference = reference_cost(scratch, jobs, count, runs)
            route = route_cost(scratch, jobs, count, runs)
            stand_in = stand_in_cost([SHUNTER, "job-router-info"], scratch, jobs, count, runs)
            yield f"{count:,}", routes, cell(reference), cell(route, reference), cell(stand_in, reference)


def _on_all_cores(scratch: Path) -> Iterator[tuple[object, ...]]:
    count = 100_000
    jobs = workload.write_pilots(scratch / "jobs.ads", count)
    for routes in (2, 50):
        (scratch / "site.conf").write_text(workload.site(routes))
        # In turn, because a virtual machine's speed drifts within minutes.
        rounds = [
            (
                reference_cost(scratch, jobs, count, 1),
                *(route_cost(scratch, jobs, count, 1, n) for n in (1, 0)),
            )
            for _ in range(ROUNDS)
        ]
        reference, alone, pooled = (
            Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)
        )
        ratios = sorted(theirs.wall / ours.wall for theirs, _, ours in rounds)
        yield (
            f"{count:,}",
            routes,
            f"{reference.wall:.1f} s",
            cell(alone, reference),
            cell(pooled, reference),
            f"{pooled.wall:.1f} s ({reference.wall / pooled.wall:.1f}x)",
            " ".join(f"{ratio:.1f}" for ratio in ratios),
        )


def _start_up(scratch: Path) -> Iterator[tuple[object, ...]]:
    jobs = workload.write_pilots(scratch / "jobs.ads", 1)
    for routes in (2, 50):
        (scratch / "site.conf").write_text(workload.site(routes))
        bare, route = measure([sys.executable, "-c", "pass"], runs=30), route_cost(scratch, jobs, 1, 30)
        yield (
            routes,
            f"{bare.wall * 1000:.1f} ms",
            f"{route.wall * 1000:.1f} ms",
            f"{route.wall / bare.wall:.1f}",
        )


def main() -> None:
    with scratch_folder() as scratch:
        print_table(["Routes", "`python -c pass`", "`route`, one job", "Ratio"], _start_up(scratch))
        print_table(
            ["Jobs", "Routes", "HTCondor", "`route`, one process", "`job-router-info`"], _rows(scratch)
        )
        heading = [
            "Jobs",
            "Routes",
            "HTCondor, wall",
            "One process, CPU",
            "All cores, CPU",
            "All cores, wall",
            "Each round's ratio",
        ]
        print_table(heading, _on_all_cores(scratch))


if __name__ == "__main__":
    main()
