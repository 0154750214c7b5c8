"""The commands that take jobs, each ad format and the library, on usual jobs and on awkward ones.

CPU time, with HTCondor's time over Shunter's in brackets where it has a tool for the job.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from bench import awkward, match, workload
from bench.measure import SHUNTER, Cost, measure, print_table, scratch_folder
from bench.route import cell, reference_cost, route_cost, stand_in_cost
from bench.transform_ads import RULES
from tests.reference import tools

SIZES = (1, 1000, 100_000)
AWKWARD_SIZES = (1000, 10_000, 100_000)
TENTH = 10_000
ANY = sys.maxsize
SLOTS = 50
FORMAT_FLAGS = {"long": "-long", "new": "-long:new", "json": "-json", "xml": "-xml"}

LIBRARY = """
import sys, shunter
router = shunter.load_router(*sys.argv[2:])
shunter.write_ads((router.route(job.ad).ad for job in shunter.read_jobs([sys.argv[1]])), sys.stdout)
"""
COPY = "import sys, shunter; shunter.write_ads(shunter.read_ads(sys.argv[1]), sys.stdout, sys.argv[2])"
EVALUATE = """
import sys, shunter
for ad in shunter.read_ads(sys.argv[1]):
    print(shunter.evaluate(sys.argv[2], ad))
"""
EXPRESSION = 'strcat(Owner, "-", ClusterId + RequestMemory)'
CASE = '[[case]]\njob = {{ x509UserProxyVOName = "vo00", maxMemory = {0} }}\nattributes.RequestMemory = {0}\n'
OLD_ROUTE = """\
[ name = "r{0}"; GridResource = "batch slurm"; Requirements = TARGET.Owner == "u{0}";
  set_default_queue = "q{0}"; eval_set_Share = RequestCpus * {0}; ]
"""

# Shunter's cost, and HTCondor's.
Costs = tuple[Cost, Cost | None]


class Trial:
    """One file of `count` jobs and one site. Each public method times one interface on them."""

    def __init__(self, scratch: Path, count: int, jobs: awkward.Jobs, site: str, is_alone: bool) -> None:
        self.scratch, self.count, self._make_jobs, self._is_alone = scratch, count, jobs, is_alone
        self.runs = 5 if count == 1 else 2 if count <= 1000 else 1
        self.out = scratch / "out"
        self.paths = [self._write("host.conf", tools.HOST_SETTINGS), self._write("site.conf", site)]
        self.config = [word for path in self.paths for word in ("-c", path)]

    @cached_property
    def jobs(self) -> Path:
        with (path := self.scratch / "jobs.ads").open("w", errors="surrogateescape") as stream:
            stream.writelines(self._make_jobs(self.count))
        return path

    @cached_property
    def _routing(self) -> Cost | None:
        return None if self._is_alone else reference_cost(self.scratch, self.jobs, self.count, self.runs)

    @cached_property
    def _evaluating(self) -> Cost | None:
        return self._status(self.jobs, "long", "-af", EXPRESSION)

    def route(self) -> Costs:
        return route_cost(self.scratch, self.jobs, self.count, self.runs), self._routing

    def job_router_info(self) -> Costs:
        program = [SHUNTER, "job-router-info"]
        return stand_in_cost(program, self.scratch, self.jobs, self.count, self.runs), self._routing

    def library_route(self) -> Costs:
        return self._run([sys.executable, "-c", LIBRARY, self.jobs, *self.paths]), self._routing

    def library_evaluate(self) -> Costs:
        ours = self._run([sys.executable, "-c", EVALUATE, self.jobs, EXPRESSION])
        return ours, self._evaluating

    def transform_ads(self) -> Costs:
        flags = ["-rules", self._write("rules", RULES["eight statements"]), self.jobs]
        return self._run([SHUNTER, "transform-ads", *flags]), self._reference(
            ["condor_transform_ads", *flags]
        )

    def eval(self) -> Costs:
        return self._run([SHUNTER, "eval", "--ad", self.jobs, EXPRESSION]), self._evaluating

    def explain(self) -> Costs:
        return self._run([SHUNTER, "explain", *self.config, self.jobs]), None

    def explain_last(self) -> Costs:
        return self._run([SHUNTER, "explain", *self.config, self.jobs, "--job", self.count]), None

    def check(self) -> Costs:
        return self._run([SHUNTER, "check", *self.config, "--format", "json", "--jobs", self.jobs]), None

    def diff(self) -> Costs:
        """HTCondor would route the jobs twice."""
        edit = self._write("edit.conf", "ROUTED_JOB_MAX_TIME = 2880\n")
        sides = [word for side in ("--old", "--new") for path in self.paths for word in (side, path)]
        twice = self._routing and self._routing._replace(cpu=2 * self._routing.cpu)
        return self._run([SHUNTER, "diff", *sides, "--new", edit, self.jobs]), twice

    def test(self) -> Costs:
        cases = self._write("cases.toml", "".join(map(CASE.format, range(1, self.count + 1))))
        return self._run([SHUNTER, "test", *self.config, cases]), None

    def convert(self) -> Costs:
        """As many routes as jobs, up to a tenth of the most: one setting holds no more."""
        entries = "".join(map(OLD_ROUTE.format, range(min(self.count, TENTH))))
        old = self._write("old.conf", f"JOB_ROUTER_ENTRIES @=end\n{entries}@end\n")
        return self._run([SHUNTER, "convert", old]), None

    def match(self) -> Costs:
        slots = match.write(self.scratch / "slots.ads", islice(match.machines(4), SLOTS))
        ours = self._run([SHUNTER, "match", self.jobs, "--slots", slots])
        analyze = ["condor_q", "-better-analyze", "-jobads", self.jobs, "-slotads", slots]
        return ours, self._reference(analyze)

    def copy(self, given: str, wanted: str) -> Costs:
        """Read the jobs in one format and print them in another."""
        path = self.jobs
        if given != "long":
            path = self.scratch / "converted.ads"
            measure([sys.executable, "-c", COPY, self.jobs, given], runs=1, output=path)
        ours = self._run([sys.executable, "-c", COPY, path, wanted])
        return ours, self._status(path, given, FORMAT_FLAGS[wanted]) if given in FORMAT_FLAGS else None

    def _status(self, path: Path, format: str, *flags: str) -> Cost | None:
        return self._reference(["condor_status", f"-ads:{format}", path, "-any", *flags])

    def _reference(self, argv: list[object]) -> Cost | None:
        return None if self._is_alone else self._run([tools.program(argv[0]), *argv[1:]])

    def _run(self, argv: list[object]) -> Cost:
        environment = {"CONDOR_CONFIG": tools.root_config(self.scratch, "COLLECTOR_HOST =\n")}
        self.out.touch()
        self.out.chmod(0o666)
        cost = measure(argv, environment, runs=self.runs, output=self.out, statuses=(0, 1))
        assert self.out.stat().st_size, f"{argv} printed nothing"
        return cost

    def _write(self, name: str, text: str) -> Path:
        (path := self.scratch / name).write_text(text)
        return path


Method = Callable[[Trial], Costs]
# A row's name, and what it times.
Row = tuple[str, Method]

ROUTING: list[Row] = [("`route`", Trial.route)]
COMPARING: list[Row] = [("`job-router-info`", Trial.job_router_info), ("`diff`", Trial.diff)]
# These, too, take a configuration and jobs.
REVIEWING: list[Row] = [
    ("`check --jobs`", Trial.check),
    ("`explain`", Trial.explain),
    ("library: route", Trial.library_route),
]
WITH_SITE = ROUTING + COMPARING + REVIEWING
WITH_JOBS: list[Row] = [
    ("`transform-ads`", Trial.transform_ads),
    (f"`match`, {SLOTS} slots", Trial.match),
    ("`eval`", Trial.eval),
    ("library: evaluate", Trial.library_evaluate),
]
OTHERS: list[Row] = [
    ("`explain --job`", Trial.explain_last),
    ("`test`, cases", Trial.test),
    ("`convert`, routes (10,000 at most)", Trial.convert),
]


def _copying(given: str, wanted: str) -> Row:
    return f"{given} to {wanted}", partial(Trial.copy, given=given, wanted=wanted)


FORMATS = [_copying(format, format) for format in FORMAT_FLAGS]
JSON_LINES = _copying("jsonl", "jsonl")
EVERYTHING = WITH_SITE + WITH_JOBS + FORMATS
SITE = workload.site(50)

# The jobs, the site, what is timed on them, and the most jobs that HTCondor is given.
AWKWARD: dict[str, tuple[awkward.Jobs, str, list[Row], int]] = {
    "every attribute unique": (awkward.unique, SITE, EVERYTHING, ANY),
    "attribute sets that rarely repeat": (awkward.ragged, SITE, ROUTING + FORMATS, ANY),
    "unique escapes, lists and nested ads": (awkward.exotic, SITE, ROUTING + FORMATS, ANY),
    "public ads": (awkward.corpus, SITE, ROUTING + FORMATS, ANY),
    # condor_transform_ads and condor_status would read the whole file as one ad.
    "a history file": (awkward.history, SITE, ROUTING + COMPARING + FORMATS[1:], ANY),
    # HTCondor's tools hold all jobs in memory.
    "50 kB environments": (awkward.large_environments, SITE, EVERYTHING, TENTH),
    "200 routes with regexps on unique values": (workload.pilots, awkward.regexp_site(200), WITH_SITE, ANY),
    "1 such route of 50": (workload.pilots, awkward.one_regexp_site(50), ROUTING, ANY),
    "a route that pastes unique values": (workload.pilots, awkward.pasting_site(), ROUTING, ANY),
    "a route that evaluates unique values": (workload.pilots, awkward.evaluating_site(), ROUTING, ANY),
}


def _cells(
    jobs: awkward.Jobs, site: str, rows: list[Row], sizes: Sequence[int], most: int
) -> list[list[str]]:
    table = [[name] for name, _ in rows]
    for count in sizes:
        with scratch_folder() as scratch:
            trial = Trial(scratch, count, jobs, site, is_alone=count > most)
            for cells, (_, method) in zip(table, rows, strict=True):
                cells.append(cell(*method(trial)))
    return table


def _awkward_rows(sizes: Sequence[int], only: str) -> Iterator[list[str]]:
    for title, (jobs, site, rows, most) in AWKWARD.items():
        wanted = [row for row in rows if only in f"{title}: {row[0]}"]
        yield from ([title, *cells] for cells in _cells(jobs, site, wanted, sizes, most))


def main(sizes: Sequence[int] = (), only: str = "") -> None:
    rows = [row for row in [*EVERYTHING, JSON_LINES, *OTHERS] if only in f"pilots: {row[0]}"]
    usual, others = sizes or SIZES, sizes or AWKWARD_SIZES
    header = ["Pilot jobs, 50 routes", *(f"{count:,}" for count in usual)]
    print_table(header, _cells(workload.pilots, SITE, rows, usual, ANY))
    print_table(["Input", "Interface", *(f"{count:,}" for count in others)], _awkward_rows(others, only))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=(), metavar="JOBS")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose `INPUT: NAME` holds this")
    main(**vars(parser.parse_args()))
