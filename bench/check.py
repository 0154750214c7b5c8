"""`check` on sites of growing size, and with a history of jobs as samples."""

from bench import workload
from bench.measure import SHUNTER, measure, print_table, scratch_folder

JOBS = 20_000


def main() -> None:
    rows = []
    with scratch_folder() as scratch:
        jobs = workload.write_pilots(scratch / "jobs.ads", JOBS)
        for routes, samples in ((2, 0), (200, 0), (1000, 0), (200, JOBS)):
            (site := scratch / "site.conf").write_text(workload.site(routes))
            flags = ["--jobs", jobs] if samples else []
            cost = measure([SHUNTER, "check", "-c", site, *flags], runs=3, statuses=(0, 1))
            rows.append((f"{routes:,}", f"{samples:,}", f"{cost.cpu:.2f}"))
    print_table(("Routes", "Sample jobs", "CPU seconds"), rows)
